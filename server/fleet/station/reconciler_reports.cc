// The part of the reconciler that takes what executors and people say of executions.

#include <fmt/format.h>

#include <algorithm>

#include "server/fleet/base/text.h"
#include "server/fleet/station/reconciler.h"
#include "server/fleet/values/convert.h"

namespace grove::fleet {
namespace {

constexpr const char* kStoppedByExecutor = "its executor stopped it";

Outcome OutcomeOf(const Report& report) {
  if (report.outputs.ok()) {
    return {{report.status, *report.outputs}, report.error_code, report.error_message};
  }
  return {{NodeStatus::kFailure}, 0, std::string(report.outputs.status().message())};
}

// Whether its node, should the tree come back to it, must have what became of it.
bool KeepsResult(const Execution& execution) {
  return execution.offer.irreversible &&
         std::min(execution.awaited_node(), execution.abandoned_node()) != kNoNode;
}

}  // namespace

void Reconciler::OnHello(const Executor& executor, std::span<const Report> reports,
                         const Situation& situation) {
  for (auto next = executions_.begin(); next != executions_.end();) {
    const Iterator execution = next++;
    if (execution->executor() != &executor) continue;
    if (auto* started = std::get_if<phase::Started>(&execution->phase)) {
      started->inputs.clear();  // An Update may have been lost.
      inputs_changed_ = true;
    } else if (auto* stopping = std::get_if<phase::Stopping>(&execution->phase)) {
      if (std::exchange(stopping->lost_at, kNever) != kNever)
        effects_.emplace_back(effect::Store{});
    }
    if (std::ranges::count(reports, execution->id(), &Report::id) == 0) {
      OnUnlisted(execution, situation);
    }
  }

  for (const Report& report : reports) {
    const bool known = std::ranges::any_of(executions_, [&](const Execution& execution) {
      return execution.executor() == &executor && execution.id() == report.id;
    });
    if (!known && !report.ended()) {
      Want({.role = role::Abandoned{},
            .phase = phase::Stopping{{&executor, report.id, executor.processes.front(),
                                      executor.sequence},
                                     StopCause::kTreeMovedOn,
                                     "no tree wants it"},
            .since = situation.now,
            .leaf = "an action",
            .offer = {.halt_timeout = kLeasesPerHaltTimeout * executor.service.lease}});
    }
    OnReport(executor, report, situation);
  }
}

void Reconciler::OnUnlisted(Iterator execution, const Situation& situation) {
  const Placement placement = *execution->placement();
  const bool restarted = placement.process != placement.executor->processes.front();
  if (restarted && !execution->in<phase::Assigned>()) {
    constexpr const char* kReason = "its executor restarted, so its outcome is unknown";
    if (auto* stopping = std::get_if<phase::Stopping>(&execution->phase))
      stopping->reason = kReason;
    return OnEnd(execution, {.state = v1::Report::HALTED}, kReason, situation.now);
  }
  // An executor lists all that it has seen, so this one never began.
  if (execution->in<phase::Stopping>()) {
    return OnEnd(execution, {.state = v1::Report::NOT_STARTED}, "", situation.now);
  }
  if (restarted || placement.executor->OfferOf(execution->leaf, execution->offer.kind) == nullptr) {
    return Renew(*execution, situation.now);
  }
  if (execution->in<phase::Started>()) {
    const Clearance clearance = After(clearance_of_started_, ClearanceEvent::kStartWaited);
    execution->phase = phase::Assigned{{clearance}, placement};
    effects_.emplace_back(effect::Show{});
  }
  if (auto* assigned = std::get_if<phase::Assigned>(&execution->phase)) {
    // Or the next server could take an earlier Hello, delayed, as proof that it never began.
    assigned->placement.sequence = placement.executor->sequence;
    assigned->save = situation.next_save;
    effects_.emplace_back(effect::Store{});
  }
}

void Reconciler::OnReport(const Executor& executor, const Report& report,
                          const Situation& situation) {
  if (report.id.starts_with(kQueryPrefix)) return OnAnswer(executor, report);
  const auto execution = std::ranges::find_if(executions_, [&](const Execution& candidate) {
    return candidate.executor() == &executor && candidate.id() == report.id;
  });
  if (execution == executions_.end()) {
    const bool changed = std::ranges::any_of(effects_, [](const Effect& earlier) {
      return std::holds_alternative<effect::Store>(earlier);
    });
    const SaveNumber save = changed ? situation.next_save : situation.last_save;
    if (report.ended()) Acknowledge(executor, report.id, save, situation.limits);
    return;
  }

  if (report.progress) NoteProgress(*execution, *report.progress, situation.limits);
  if (execution->in<phase::Assigned>()) execution->phase = phase::Started{*execution->placement()};
  const auto* stopping = std::get_if<phase::Stopping>(&execution->phase);
  const bool halt_unsent = stopping == nullptr || stopping->halt_unsent;
  const bool forgotten = halt_unsent && report.halt_requested;
  if (forgotten && report.halt_unasked) {
    // No caller's wish was lost with it, so it is as if its executor had stopped it.
    Report interrupted = report;
    interrupted.halt_requested = false;
    return OnReport(executor, interrupted, situation);
  }
  if (forgotten) {
    Stop(*execution, StopCause::kForgottenHalt, "it was halted just before the server restarted",
         situation.now);
  } else if (execution->in<phase::Started>() && report.state == v1::Report::STOPPING) {
    Stop(*execution, StopCause::kInterruption, kStoppedByExecutor, situation.now);
  }

  const bool first_answer =
      report.answered && execution->in<phase::Started>() && execution->unanswered();
  if (report.ended()) {
    OnEnd(execution, report, kStoppedByExecutor, situation.now);
    Acknowledge(executor, report.id, situation.next_save, situation.limits);
  } else if (first_answer && execution->cleans_up()) {
    // A clean-up gets one call, as in BehaviorTree.CPP, and is over once it is still.
    execution->role = role::Abandoned{};
    clean_up_ended_ = true;
    Stop(*execution, StopCause::kTreeMovedOn, "a clean-up may not keep running", situation.now);
  } else if (first_answer || (execution->in<phase::Started>() && !execution->instant())) {
    if (!report.outputs.ok()) {
      Record(v1::Event::WARNING, *execution, std::string(report.outputs.status().message()));
    } else if (!report.outputs->empty()) {
      effects_.emplace_back(effect::WriteOutputs{execution->awaited_node(), *report.outputs});
    }
    if (first_answer) OnFirstAnswer(*execution);
  }
}

void Reconciler::OnFirstAnswer(Execution& execution) {
  std::get<role::Awaited>(execution.role).answered = true;
  inputs_changed_ = true;  // It has had no Update.
  effects_.emplace_back(effect::Store{});
  effects_.emplace_back(effect::KeepRunning{execution.awaited_node()});
}

void Reconciler::NoteProgress(Execution& execution, const Value& progress, const Limits& limits) {
  size_t bytes = progress.byte_size();
  for (const Execution& other : executions_) {
    if (&other != &execution) bytes += other.progress.byte_size();
  }
  if (bytes > limits.blackboard_bytes) return;
  execution.progress = progress;
  effects_.emplace_back(effect::Show{});
}

void Reconciler::OnAnswer(const Executor& executor, const Report& report) {
  if (question_ == nullptr || report.state != v1::Report::FINISHED || report.id != question_->id ||
      executor.stream != question_->stream) {
    return;
  }
  effects_.emplace_back(
      effect::GiveResult{std::exchange(question_, nullptr)->node, OutcomeOf(report)});
}

// `own_reason` is why it was cut short, if the server had not asked for that.
void Reconciler::OnEnd(Iterator execution, const Report& report, const std::string& own_reason,
                       Time now) {
  StopCause cause = StopCause::kInterruption;
  std::string reason = own_reason;
  if (const auto* stopping = std::get_if<phase::Stopping>(&execution->phase)) {
    // If no Halt had reached it, what cut it short was not the tree's wish.
    if (stopping->cause != StopCause::kTreeMovedOn || report.halt_requested)
      cause = stopping->cause;
    if (stopping->cause != StopCause::kTreeMovedOn) reason = stopping->reason;
    effects_.emplace_back(effect::CountConfirmation{now - execution->since});
    Record(v1::Event::HALT_CONFIRMED, *execution, "confirmed by " + execution->executor_id());
  }
  effects_.emplace_back(effect::Wake{});

  const bool finished = report.state == v1::Report::FINISHED;
  if (report.state == v1::Report::HALTED ||
      (cause == StopCause::kForgottenHalt && !(finished && execution->cleans_up()))) {
    return Interrupt(execution, cause, reason, now);
  }
  if (std::holds_alternative<role::Abandoned>(execution->role) &&
      !(finished && execution->offer.irreversible)) {
    return End(execution);
  }
  if (!finished) return Renew(*execution, now);
  Outcome outcome = OutcomeOf(report);
  effect::Record& record = Record(v1::Event::ACTION_FINISHED, *execution, outcome.error_message);
  record.status = ToProto(outcome.answer.status);
  record.code = outcome.error_code;
  record.took = now - execution->began;
  Conclude(execution, std::move(outcome), now);
}

void Reconciler::Conclude(Iterator execution, Outcome outcome, Time now) {
  if (execution->awaited_node() != kNoNode) {
    effects_.emplace_back(effect::GiveResult{execution->awaited_node(), outcome});
  }
  if (!KeepsResult(*execution)) return End(execution);
  Enter(*execution, phase::Finished{execution->id(), execution->executor_id(), std::move(outcome)},
        now);
}

void Reconciler::Interrupt(Iterator execution, StopCause cause, const std::string& reason,
                           Time now) {
  const v1::Offer::OnInterrupt policy =
      cause == StopCause::kForgottenHalt ? v1::Offer::ASK : execution->offer.on_interrupt;
  if (const auto* abandoned = std::get_if<role::Abandoned>(&execution->role)) {
    const bool in_doubt = abandoned->node != kNoNode && policy == v1::Offer::ASK &&
                          (cause != StopCause::kTreeMovedOn || execution->offer.irreversible);
    if (!in_doubt) return End(execution);
  }
  Record(v1::Event::INTERRUPTED, *execution, reason);
  if (policy == v1::Offer::RESUME) {
    execution->resumes = execution->id();
    return Renew(*execution, now);
  }
  if (policy == v1::Offer::ASK) {
    return Enter(*execution, phase::Interrupted{execution->id(), execution->executor_id(), reason},
                 now);
  }
  Conclude(execution, {{NodeStatus::kFailure}, 0, Cut("interrupted: " + reason)}, now);
}

void Reconciler::Acknowledge(const Executor& executor, const std::string& id, SaveNumber save,
                             const Limits& limits) {
  // Past this, the executor keeps the report and lists it in its next Hello.
  if (acknowledgements_.size() >= 4 * limits.actions) return;
  acknowledgements_.push_back({save, executor.stream, id});
}

void Reconciler::OnLeaseLost(const Executor& executor, Time now) {
  for (Execution& execution : executions_) {
    if (execution.executor() != &executor) continue;
    if (execution.in<phase::Assigned>()) {
      Renew(execution, now);
    } else if (execution.in<phase::Started>()) {
      Stop(execution, StopCause::kInterruption,
           fmt::format("the lease of executor {} ran out", executor.id), now);
    }
    if (auto* stopping = std::get_if<phase::Stopping>(&execution.phase)) {
      stopping->lost_at = std::min(stopping->lost_at, now);
      effects_.emplace_back(effect::Store{});
    }
  }
}

absl::StatusOr<std::string> Reconciler::Resolve(const std::string& id,
                                                v1::ResolveRequest::Outcome outcome,
                                                PortValues outputs, const Situation& situation) {
  // A clean-up that has not left has no ID to give, and is settled only if nothing else is open.
  const auto is_open = [&](const Execution& execution) {
    if (!id.empty()) {
      return execution.id() == id && (execution.owed() || execution.in<phase::Interrupted>());
    }
    return execution.in<phase::Stopping>() || execution.in<phase::Interrupted>();
  };
  if (std::ranges::count_if(executions_, is_open) > 1 && id.empty()) {
    return absl::InvalidArgumentError(
        "several executions await settling: give the execution_id from waiting_for");
  }
  auto execution = std::ranges::find_if(executions_, is_open);
  if (execution == executions_.end() && id.empty()) {
    execution = std::ranges::find_if(executions_, &Execution::cleans_up);
  }
  if (execution == executions_.end()) {
    return absl::FailedPreconditionError(fmt::format("no execution{} is interrupted or unconfirmed",
                                                     id.empty() ? "" : " " + Quote(id)));
  }

  std::string settled = execution->id();
  Record(v1::Event::RESOLVED, *execution, v1::ResolveRequest::Outcome_Name(outcome));
  effects_.emplace_back(effect::Wake{});
  if (const Executor* executor = execution->executor()) {
    Acknowledge(*executor, settled, situation.next_save, situation.limits);
  }
  const auto* stopping = std::get_if<phase::Stopping>(&execution->phase);
  const bool tree_wished_it = stopping != nullptr && stopping->cause == StopCause::kTreeMovedOn;
  const bool retry = outcome == v1::ResolveRequest::RETRY;
  if (std::holds_alternative<role::Abandoned>(execution->role) &&
      (retry || !KeepsResult(*execution))) {
    // The outcome is for its node, if the tree has come back to that.
    const NodeId node = tree_wished_it ? kNoNode : execution->abandoned_node();
    End(execution);
    if (AwaitedAt(node) == nullptr || AwaitedAt(node)->unsent() == nullptr) return settled;
    execution = std::ranges::find(executions_, node, &Execution::awaited_node);
  }
  if (retry) {
    execution->resumes.clear();
    Renew(*execution, situation.now);
    return settled;
  }
  const bool succeeded = outcome == v1::ResolveRequest::SUCCEEDED;
  Conclude(execution,
           {{succeeded ? NodeStatus::kSuccess : NodeStatus::kFailure, std::move(outputs)},
            0,
            "resolved as failed"},
           situation.now);
  return settled;
}

}  // namespace grove::fleet
