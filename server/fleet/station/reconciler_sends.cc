// The part of the reconciler that sends: Halts, then Starts, then Updates.

#include <fmt/format.h>

#include <algorithm>

#include "server/fleet/station/reconciler.h"
#include "server/fleet/values/parse.h"

namespace grove::fleet {
namespace {

// A Start or a question this small does not wait for room. There is at most one for each leaf.
constexpr size_t kUnpacedBytes = 2048;

}  // namespace

size_t PacedBytes(const PortValues& inputs, const Value& progress) {
  constexpr size_t kOverhead = 128;
  return kOverhead + BytesOf(inputs) + progress.byte_size();
}

// The one check that every Start passes, be it a first attempt, a resumed one or a clean-up.
struct Reconciler::Gate {
  Gate(const Executions& executions, const Situation& situation) : situation(situation) {
    for (const Execution& execution : executions) {
      const Executor* executor = execution.executor();
      // After a restart, only its Hello tells whether it had a halt that the store never learned
      // of.
      may_be_stopping |=
          execution.in<phase::Stopping>() ||
          (executor != nullptr && executor->presence == Executor::Presence::kExpected);
      if (execution.cleans_up() && first_clean_up == nullptr) first_clean_up = &execution;
      if (execution.abandoned_node() != kNoNode) in_doubt.push_back(execution.abandoned_node());
    }
  }

  // Whether it is its turn, so that it is worth an executor and a place in the store.
  bool Wants(const Execution& execution) const {
    if (!execution.instant()) return !NeedsTick(execution.unsent()->clearance);
    if (execution.cleans_up()) return &execution == first_clean_up;
    return execution.awaited_node() == situation.waiting_at;
  }

  bool Restrains(const Execution& execution) const {
    return (situation.restraints & execution.barred_by()) != 0;
  }

  bool Passes(const Execution& execution) const {
    const auto* assigned = std::get_if<phase::Assigned>(&execution.phase);
    return assigned != nullptr && assigned->placement.executor->connected() &&
           assigned->save <= situation.stored_save && !may_be_stopping &&
           (first_clean_up == nullptr || first_clean_up == &execution) &&
           std::ranges::count(in_doubt, execution.awaited_node()) == 0;
  }

  const Situation& situation;
  bool may_be_stopping = false;
  const Execution* first_clean_up = nullptr;
  std::vector<NodeId> in_doubt;  // Nodes whose last execution awaits settling.
};

void Reconciler::Advance(const Situation& situation) {
  if (situation.restraints != 0) Restrain(situation);
  if (std::exchange(clean_up_ended_, false)) {
    // Or a crash could bring the clean-up back, to run after what was to follow it.
    clean_up_save_ = situation.next_save;
    for (Execution& execution : executions_) {
      auto* assigned = std::get_if<phase::Assigned>(&execution.phase);
      if (assigned != nullptr) assigned->save = clean_up_save_;
    }
  }
  bool any_owed = false;
  bool any_unsent = false;
  for (const Execution& execution : executions_) {
    any_owed |= execution.owed();
    any_unsent |= execution.unsent() != nullptr;
  }
  if (any_owed) SendHalts(situation);
  if (any_unsent) {
    HandOverKeptResults();
    SendStarts(situation);
  }
  if (question_ != nullptr) SendQuestion(situation);
  if (inputs_changed_ && situation.restraints == 0) SendUpdates(situation);
  if (!acknowledgements_.empty()) SendAcknowledgements(situation);
}

void Reconciler::Restrain(const Situation& situation) {
  Clear(ClearanceEvent::kHeld);
  std::string reason;
  for (Execution& execution : executions_) {
    if (!execution.in<phase::Started>()) continue;
    // An instant action that no tick waits for any more has overstayed, and is treated as long.
    const bool prompt = execution.cleans_up() || execution.awaited_node() == situation.waiting_at;
    if ((situation.restraints & (prompt ? kHaltsInstants : kHaltsActions)) == 0) continue;
    if (reason.empty()) reason = situation.lookups.WhyHeld();
    Stop(execution, StopCause::kInterruption, reason, situation.now);
  }
  if ((situation.restraints & kAskedFor) != 0) std::ranges::for_each(executions_, Insist);
}

void Reconciler::SendHalts(const Situation& situation) {
  for (Execution& execution : executions_) {
    if (auto* stopping = std::get_if<phase::Stopping>(&execution.phase)) {
      const Executor& executor = *stopping->placement.executor;
      const std::optional<StreamId> tried = std::exchange(stopping->tried_on, executor.stream);
      if (executor.connected() && tried != executor.stream) {
        effects_.emplace_back(
            effect::SendHalt{&executor, execution.id(), stopping->reason, stopping->unasked});
        if (std::exchange(stopping->halt_unsent, false)) effects_.emplace_back(effect::Store{});
      }
      if (!tried) {
        Record(v1::Event::HALT_SENT, execution, stopping->reason).cause = stopping->displaced_by;
      }
    }
    if (execution.due() <= overdue_until_ || execution.due() > situation.now) continue;
    Record(v1::Event::HALT_OVERDUE, execution,
           execution.cleans_up() ? "the clean-up has not ended within halt_timeout"
                                 : fmt::format("executor {} has not confirmed within halt_timeout",
                                               execution.executor_id()));
  }
  overdue_until_ = situation.now;
}

void Reconciler::HandOverKeptResults() {
  for (Execution& kept : executions_) {
    const NodeId node = kept.abandoned_node();
    if (!kept.in<phase::Finished>() || node == kNoNode) continue;
    const auto again = std::ranges::find(executions_, node, &Execution::awaited_node);
    if (again == executions_.end() || again->unsent() == nullptr) continue;
    End(again);
    kept.role = role::Awaited{node};
    effects_.emplace_back(effect::GiveResult{node, std::get<phase::Finished>(kept.phase).outcome});
  }
}

void Reconciler::SendStarts(const Situation& situation) {
  const Gate gate(executions_, situation);
  for (Execution& execution : executions_) {
    if (execution.unsent() == nullptr || gate.Restrains(execution) || !gate.Wants(execution)) {
      continue;
    }
    if (execution.in<phase::Pending>()) Assign(execution, situation);
    Clearance& clearance = execution.unsent()->clearance;
    // It may turn out long, so it needs clearance too, and has it from the tick that waits for it.
    const bool prompt = execution.unanswered() && !execution.cleans_up();
    if (prompt && NeedsTick(clearance)) clearance = After(clearance, ClearanceEvent::kTickFinished);
    if (prompt && situation.read_value_put_off) {
      clearance = After(clearance, ClearanceEvent::kValueChanged);
    }
    if (!gate.Passes(execution)) {
      clearance = After(clearance, ClearanceEvent::kStartWaited);
    } else if ((execution.instant() && !prompt) || clearance != Clearance::kStale) {
      SendStart(execution, situation);
    } else if (prompt || situation.waiting_at == kNoNode) {  // Or it began before the change.
      clearance = Clearance::kRechecking;
      effects_.emplace_back(effect::TickAgain{});
    }
  }
}

void Reconciler::Assign(Execution& execution, const Situation& situation) {
  auto& pending = std::get<phase::Pending>(execution.phase);
  Match match;
  if (!execution.cleans_up() || pending.only_executor.empty()) {
    match = situation.lookups.Serving(execution.leaf, execution.offer.kind, pending.only_executor);
  } else if (const Executor* named = situation.lookups.Named(pending.only_executor)) {
    match = {named, named->OfferOf(execution.leaf, LeafKind::kInstant)};
  }
  if (match.offer == nullptr || !match.executor->connected()) return;
  execution.offer = *match.offer;
  const Placement placement = {match.executor, situation.lookups.NewId(),
                               match.executor->processes.front(), match.executor->sequence};
  Enter(execution, phase::Assigned{pending, placement, situation.next_save}, situation.now);
}

void Reconciler::SendStart(Execution& execution, const Situation& situation) {
  auto& assigned = std::get<phase::Assigned>(execution.phase);
  const NodeId node = execution.awaited_node();
  const auto* clean_up = std::get_if<role::CleanUp>(&execution.role);
  inputs_changed_ |= assigned.inputs.has_value();  // What later nodes wrote follows as an Update.
  PortValues inputs = clean_up != nullptr ? clean_up->inputs
                      : assigned.inputs   ? *assigned.inputs
                                          : situation.lookups.Inputs(node);
  if (clean_up == nullptr && !Fits(node, inputs, situation)) return;
  const Executor& executor = *assigned.placement.executor;
  if (PacedBytes(inputs, execution.progress) > kUnpacedBytes && !HasRoom(executor)) {
    assigned.clearance = After(assigned.clearance, ClearanceEvent::kStartWaited);
    return;
  }
  effects_.emplace_back(effect::SendStart{&executor, execution.id(), node, execution.leaf,
                                          execution.offer.kind, execution.run_id, inputs,
                                          execution.resumes, execution.progress});
  // It is stored as Assigned was, so there is nothing to write.
  execution.phase = phase::Started{assigned.placement, std::move(inputs)};
  execution.began = execution.since = situation.now;
  effects_.emplace_back(effect::Show{});
  Record(v1::Event::ACTION_STARTED, execution,
         fmt::format("{} on {}", execution.resumes.empty() ? "started" : "resumed", executor.id));
}

void Reconciler::SendUpdates(const Situation& situation) {
  inputs_changed_ = false;
  if (executions_.empty()) return;
  // In rotation, so that on a busy stream one action's inputs cannot keep another's back.
  size_t index = first_to_update_ % executions_.size();
  auto execution = std::next(executions_.begin(), static_cast<ptrdiff_t>(index));
  for (size_t left = executions_.size(); left > 0; --left, ++execution, ++index) {
    if (execution == executions_.end()) execution = executions_.begin();
    auto* started = std::get_if<phase::Started>(&execution->phase);
    if (started == nullptr || execution->instant() || !execution->executor()->connected()) continue;
    PortValues inputs = situation.lookups.Inputs(execution->awaited_node());
    if (inputs == started->inputs) continue;
    if (!Fits(execution->awaited_node(), inputs, situation)) return;
    if (!HasRoom(*execution->executor())) {
      inputs_changed_ = true;
      continue;
    }
    first_to_update_ = index + 1;
    started->inputs = inputs;
    effects_.emplace_back(
        effect::SendUpdate{execution->executor(), execution->id(), std::move(inputs)});
  }
}

void Reconciler::SendQuestion(const Situation& situation) {
  Question& question = *question_;
  if (situation.waiting_at != question.node) {
    question_ = nullptr;
    return;
  }
  if (situation.lookups.IsOpen(question.stream)) return;
  const Executor* executor =
      situation.lookups.Serving(question.leaf, LeafKind::kQuery, "").executor;
  if (executor == nullptr || !executor->connected()) return;
  PortValues inputs = situation.lookups.Inputs(question.node);
  if (!Fits(question.node, inputs, situation)) return;
  if (PacedBytes(inputs) > kUnpacedBytes && !HasRoom(*executor)) return;
  question.id = kQueryPrefix + situation.lookups.NewId();
  question.stream = executor->stream;
  effects_.emplace_back(effect::SendStart{executor, question.id, question.node, question.leaf,
                                          LeafKind::kQuery, question.run_id, std::move(inputs)});
}

void Reconciler::SendAcknowledgements(const Situation& situation) {
  std::erase_if(acknowledgements_, [&](const Acknowledgement& owed) {
    if (!situation.lookups.IsOpen(owed.stream)) return true;  // Its Hello will ask again.
    if (owed.save > situation.stored_save) return false;
    effects_.emplace_back(effect::SendAcknowledgement{owed.stream, owed.id});
    return true;
  });
}

bool Reconciler::Fits(NodeId node, const PortValues& inputs, const Situation& situation) {
  const size_t bytes = BytesOf(inputs);
  if (bytes <= situation.limits.input_bytes) return true;
  effects_.emplace_back(
      effect::FaultRun{node, fmt::format("its inputs take {} bytes; --max-input-bytes is {}", bytes,
                                         situation.limits.input_bytes)});
  return false;
}

// If it has none, asks to be advanced again when it has.
bool Reconciler::HasRoom(const Executor& executor) {
  size_t taken = 0;
  for (const Effect& earlier : effects_) {
    if (const auto* start = std::get_if<effect::SendStart>(&earlier)) {
      if (start->executor == &executor) taken += PacedBytes(start->inputs, start->progress);
    } else if (const auto* update = std::get_if<effect::SendUpdate>(&earlier)) {
      if (update->executor == &executor) taken += PacedBytes(update->inputs);
    } else if (const auto* queue = std::get_if<effect::QueueForRoom>(&earlier)) {
      if (queue->executor == &executor) return false;
    }
  }
  if (taken < executor.room) return true;
  effects_.emplace_back(effect::QueueForRoom{&executor});
  return false;
}

}  // namespace grove::fleet
