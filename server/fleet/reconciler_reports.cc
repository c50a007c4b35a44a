// The half of the reconciler that takes what executors and people say of executions.

#include <fmt/core.h>

#include <utility>

#include "server/fleet/convert.h"
#include "server/fleet/execute.h"
#include "server/fleet/fleet.h"
#include "server/fleet/reconciler.h"

namespace grove::fleet {

using Phase = Execution::Phase;

void Reconciler::OnHello(Executor& executor, std::span<const v1::Report* const> reports) {
  for (Execution& execution : executions_) {
    if (execution.executor != &executor) continue;
    execution.halt_sent = false;
    if (execution.phase == Phase::kStarted && !execution.instant()) {
      execution.inputs.clear();  // An Update may have been lost.
      execution.inputs_from_tick = false;
      inputs_changed_ = true;
    }
    const bool listed = std::ranges::any_of(
        reports, [&](const v1::Report* report) { return report->execution_id() == execution.id; });
    if (!listed) OnUnlisted(execution);
  }
  RemoveEnded();

  for (const v1::Report* report : reports) {
    const bool known = std::ranges::any_of(executions_, [&](const Execution& execution) {
      return execution.id == report->execution_id() && execution.executor == &executor;
    });
    if (!known && !HasEnded(*report)) {
      Execution& orphan = executions_.emplace_back(
          Execution{.id = report->execution_id(),
                    .leaf = "an action",
                    .offer = {.halt_timeout = kLeasesPerHaltTimeout * executor.service.lease},
                    .process = executor.processes.front()});
      Attach(orphan, executor);
      Stop(orphan, "no tree wants it");
    }
    OnReport(executor, *report);
  }
}

void Reconciler::OnUnlisted(Execution& execution) {
  const Executor& executor = *execution.executor;
  const bool restarted = execution.process != executor.processes.front();
  v1::Report report;
  if (restarted && execution.phase != Phase::kAssigned) {
    execution.reason = "its executor restarted, so its outcome is unknown";
    report.set_state(v1::Report::HALTED);
    return OnEnd(execution, report);
  }
  // An executor lists all that it has seen, so this one never began.
  if (execution.phase == Phase::kStopping) {
    report.set_state(v1::Report::NOT_STARTED);
    return OnEnd(execution, report);
  }
  const auto offer = executor.service.offers.find(execution.leaf);
  if (restarted || offer == executor.service.offers.end() ||
      offer->second.kind != execution.offer.kind) {
    return Renew(execution);
  }
  execution.phase = Phase::kAssigned;
}

void Reconciler::OnReport(Executor& executor, const v1::Report& report) {
  if (report.execution_id().starts_with(kQueryPrefix)) return OnAnswer(executor, report);
  const auto execution = std::ranges::find_if(executions_, [&](const Execution& candidate) {
    return candidate.id == report.execution_id() && candidate.executor == &executor;
  });
  if (execution == executions_.end()) {
    if (HasEnded(report)) Acknowledge(executor, report.execution_id());
    return;
  }

  const Limits& limits = station_.fleet().limits;
  if (report.has_progress() && report.progress().ByteSizeLong() <= limits.value_bytes &&
      CheckValues("progress", report.progress(), limits).ok()) {
    execution->progress = Value::Object(FromProto(report.progress()));
    station_.NoteChanged();
  }
  if (execution->phase != Phase::kStopping) {
    execution->phase = Phase::kStarted;
    execution->halt_was_forgotten = report.halt_requested();
    if (report.halt_requested()) {
      Stop(*execution, "it was halted just before the server restarted");
    } else if (report.state() == v1::Report::STOPPING) {
      Stop(*execution, "its executor stopped it");
    } else if (report.state() == v1::Report::HALTED) {
      execution->reason = "its executor stopped it";
    }
  }

  if (HasEnded(report)) {
    OnEnd(*execution, report);
    RemoveEnded();
    Acknowledge(executor, report.execution_id());
  } else if (execution->phase == Phase::kStarted && !execution->instant()) {
    const absl::Status valid = CheckValues("outputs", report.outputs(), limits);
    if (!valid.ok()) return Log(v1::Event::WARNING, *execution, std::string(valid.message()));
    station_.mission()->WriteOutputs(execution->node, FromProto(report.outputs()));
  }
}

void Reconciler::OnAnswer(const Executor& executor, const v1::Report& report) {
  if (report.state() != v1::Report::FINISHED || report.execution_id() != question_.id ||
      executor.stream != question_.stream) {
    return;
  }
  GiveResult(std::exchange(question_, {}).node, report);
}

void Reconciler::OnEnd(Execution& execution, const v1::Report& report) {
  Fleet& fleet = station_.fleet();
  if (execution.phase == Phase::kStopping) {
    fleet.stats.halt_confirmation.Add(fleet.now - execution.since);
    Log(v1::Event::HALT_CONFIRMED, execution, "confirmed by " + execution.executor_id);
  }
  if (Mission* mission = station_.mission();
      mission != nullptr && mission->tree().waiting_at() == kNoNode) {
    mission->Wake();
  }
  if (execution.node == kNoNode) return Enter(execution, Phase::kEnded);
  if (execution.halt_was_forgotten || report.state() == v1::Report::HALTED) {
    return Interrupt(execution);
  }
  if (report.state() == v1::Report::NOT_STARTED) return Renew(execution);
  Log(v1::Event::ACTION_FINISHED, execution, Cut(report.error_message()), report.status());
  Enter(execution, Phase::kEnded);
  GiveResult(execution.node, report);
}

void Reconciler::Interrupt(Execution& execution) {
  Log(v1::Event::INTERRUPTED, execution, execution.reason);
  const v1::Offer::OnInterrupt policy =
      execution.halt_was_forgotten ? v1::Offer::ASK : execution.offer.on_interrupt;
  if (policy == v1::Offer::RESUME) {
    execution.resumes = execution.id;
    Renew(execution);
  } else if (policy == v1::Offer::FAIL) {
    Enter(execution, Phase::kEnded);
    station_.mission()->Finish(execution.node, {NodeStatus::kFailure}, 0,
                               Cut("interrupted: " + execution.reason));
  } else {
    Enter(execution, Phase::kInterrupted);
  }
}

void Reconciler::GiveResult(NodeId node, const v1::Report& report) {
  Mission& mission = *station_.mission();
  const absl::Status valid = CheckValues("outputs", report.outputs(), station_.fleet().limits);
  if (!valid.ok()) {
    return mission.Finish(node, {NodeStatus::kFailure}, 0, std::string(valid.message()));
  }
  mission.Finish(node, {FromProto(report.status()), FromProto(report.outputs())},
                 report.error_code(), Cut(report.error_message()));
}

void Reconciler::Acknowledge(const Executor& executor, const std::string& execution_id) {
  // Past this, the executor keeps the report and lists it in its next Hello.
  if (acknowledgements_.size() >= 4 * station_.fleet().limits.actions) return;
  acknowledgements_.push_back({station_.ticket(), executor.stream, execution_id});
}

void Reconciler::OnLeaseLost(const Executor& executor) {
  for (Execution& execution : executions_) {
    if (execution.executor != &executor) continue;
    if (execution.phase == Phase::kAssigned) {
      Renew(execution);
    } else if (execution.phase == Phase::kStarted) {
      Stop(execution, fmt::format("the lease of executor {} ran out", executor.id));
    }
  }
}

absl::StatusOr<std::string> Reconciler::Resolve(const v1::ResolveRequest& request) {
  Execution* execution = nullptr;
  for (Execution& candidate : executions_) {
    if (candidate.phase != Phase::kStopping && candidate.phase != Phase::kInterrupted) continue;
    if (!request.execution_id().empty() && candidate.id != request.execution_id()) continue;
    if (execution != nullptr && request.execution_id().empty()) {
      return absl::InvalidArgumentError(
          "several executions await settling: give the execution_id from waiting_for");
    }
    execution = &candidate;
  }
  if (execution == nullptr) {
    return absl::FailedPreconditionError(fmt::format(
        "tree {} has no execution{} that is interrupted or unconfirmed", Quote(station_.id()),
        request.execution_id().empty() ? "" : " " + Quote(request.execution_id())));
  }

  std::string id = execution->id;
  Log(v1::Event::RESOLVED, *execution, v1::ResolveRequest::Outcome_Name(request.outcome()));
  station_.Touch();
  if (execution->executor != nullptr) Acknowledge(*execution->executor, id);
  Mission* mission = station_.mission();
  if (mission != nullptr) mission->Wake();
  if (execution->node != kNoNode && request.outcome() == v1::ResolveRequest::RETRY) {
    execution->resumes.clear();
    Renew(*execution);
    return id;
  }
  Enter(*execution, Phase::kEnded);
  if (mission != nullptr && execution->node != kNoNode) {
    const bool succeeded = request.outcome() == v1::ResolveRequest::SUCCEEDED;
    mission->Finish(
        execution->node,
        {succeeded ? NodeStatus::kSuccess : NodeStatus::kFailure, FromProto(request.outputs())}, 0,
        "resolved as failed");
  }
  RemoveEnded();
  return id;
}

}  // namespace grove::fleet
