#include "server/fleet/reconciler.h"

#include <fmt/core.h>

#include <utility>

#include "server/fleet/convert.h"
#include "server/fleet/execute.h"
#include "server/fleet/fleet.h"

namespace grove::fleet {

using Phase = Execution::Phase;

bool Reconciler::HasUnconfirmedHalt() const {
  return std::ranges::find(executions_, Phase::kStopping, &Execution::phase) != executions_.end();
}

bool Reconciler::HasUnreleased() const {
  return std::ranges::any_of(executions_, [](const Execution& execution) {
    return execution.unsent() && !execution.instant() && !execution.released;
  });
}

bool Reconciler::HasRunningAction() const {
  return std::ranges::any_of(executions_, [](const Execution& execution) {
    return execution.phase == Phase::kStarted && !execution.instant();
  });
}

bool Reconciler::HasRoom() const {
  const size_t wanted = std::ranges::count_if(executions_, [](const Execution& execution) {
    return execution.node != kNoNode || execution.detached;
  });
  return wanted < station_.fleet().limits.actions;
}

bool Reconciler::CanAnswer(NodeId node, const Holds& holds) const {
  if (question_.node == node) return true;
  const auto execution = std::ranges::find(executions_, node, &Execution::node);
  if (execution == executions_.end()) return false;
  if (!execution->unsent()) return execution->phase == Phase::kStarted;
  return !holds.Has(kBarsInstants) &&
         (execution->executor != nullptr || station_.OfferFor(*execution).executor != nullptr);
}

bool Reconciler::WasAsked(NodeId node) const {
  const auto execution = std::ranges::find(executions_, node, &Execution::node);
  return execution == executions_.end() || !execution->unsent();
}

Time Reconciler::next_deadline() const {
  Time deadline = kNever;
  for (const Execution& execution : executions_) {
    if (execution.phase == Phase::kStopping && !execution.overdue) {
      deadline = std::min(deadline, execution.since + execution.offer.halt_timeout);
    }
  }
  return deadline;
}

void Reconciler::Want(NodeId node, LeafKind kind) {
  executions_.push_back({.node = node,
                         .leaf = station_.mission()->LeafName(node),
                         .run_id = station_.runs().latest().run_id(),
                         .offer = {.kind = kind},
                         .since = station_.fleet().now,
                         .inputs = station_.mission()->tree().Inputs(node),
                         .inputs_from_tick = true});
  station_.Touch();
}

void Reconciler::WantDetached(NodeId node) {
  Want(node, LeafKind::kInstant);
  Execution& execution = executions_.back();
  execution.node = kNoNode;
  execution.detached = true;
  // Now, since the labels that find its executor may go with the tree.
  Assign(execution);
}

void Reconciler::Drop(NodeId node, const std::string& reason) {
  const auto execution = std::ranges::find(executions_, node, &Execution::node);
  if (execution == executions_.end()) return;  // It had finished.
  execution->node = kNoNode;
  station_.Touch();
  if (execution->phase == Phase::kStarted) return Stop(*execution, reason);
  if (execution->phase == Phase::kStopping) return;
  Enter(*execution, Phase::kEnded);
  executions_.erase(execution);
}

void Reconciler::DropAll(const std::string& reason) {
  for (size_t i = executions_.size(); i-- > 0;) {
    if (executions_[i].node != kNoNode) Drop(executions_[i].node, reason);
  }
}

void Reconciler::TickBegan() {
  for (Execution& execution : executions_) {
    execution.inputs_from_tick = false;
    if (execution.unsent() && execution.released && execution.stale) {
      execution.released = false;
      execution.rechecked = true;
    }
  }
}

void Reconciler::ClientWrote() {
  inputs_changed_ = true;
  for (Execution& execution : executions_) execution.inputs_from_tick = false;
}

void Reconciler::TickFinished() {
  for (Execution& execution : executions_) {
    execution.released = true;
    execution.stale = false;
  }
}

void Reconciler::ReadValueChanged() {
  for (Execution& execution : executions_) execution.stale = true;
}

void Reconciler::Run(const Holds& holds) {
  if (holds.force != 0) ApplyHolds(holds);
  bool may_be_stopping = false;
  bool any_unsent = false;
  for (Execution& execution : executions_) {
    any_unsent |= execution.unsent();
    // After a restart, only its Hello tells whether it had a halt that the store never learned of.
    may_be_stopping |= execution.executor != nullptr && execution.executor->expected;
    if (execution.phase != Phase::kStopping) continue;
    may_be_stopping = true;
    SendHalt(execution);
  }
  if (any_unsent) {
    for (Execution& execution : executions_) {
      if (execution.unsent()) Advance(execution, holds, may_be_stopping);
    }
    RemoveEnded();
  }
  if (inputs_changed_ && holds.force == 0) SendUpdates();
  if (question_.node != kNoNode) SendQuestion();
  if (!acknowledgements_.empty()) SendAcknowledgements();
}

void Reconciler::ApplyHolds(const Holds& holds) {
  std::string reason;
  for (Execution& execution : executions_) {
    execution.released = false;
    execution.rechecked = false;
    if (execution.phase != Phase::kStarted) continue;
    const bool awaited =
        execution.node != kNoNode && station_.mission()->tree().waiting_at() == execution.node;
    if (!holds.Has(awaited ? kHaltsInstants : kHaltsActions)) continue;
    if (reason.empty()) reason = ExplainHolds(station_, kHaltsActions);
    Stop(execution, reason);
  }
}

void Reconciler::SendHalt(Execution& execution) {
  Fleet& fleet = station_.fleet();
  if (execution.executor->connected() && !std::exchange(execution.halt_sent, true)) {
    v1::ExecuteResponse message;
    v1::HaltAction& halt = *message.mutable_halt();
    halt.set_execution_id(execution.id);
    halt.set_tree_id(station_.id());
    halt.set_reason(execution.reason);
    fleet.environment.Send(execution.executor->stream, message);
  }
  if (!std::exchange(execution.halt_logged, true)) {
    Log(v1::Event::HALT_SENT, execution, execution.reason);
  }
  if (!execution.overdue && execution.since + execution.offer.halt_timeout <= fleet.now) {
    execution.overdue = true;
    Log(v1::Event::HALT_OVERDUE, execution,
        fmt::format("executor {} has not confirmed within halt_timeout", execution.executor_id));
  }
}

void Reconciler::Advance(Execution& execution, const Holds& holds, bool may_be_stopping) {
  Mission* mission = station_.mission();
  if (execution.detached) {
    if (holds.force != 0) return;
  } else if (execution.instant()) {
    if (holds.Has(kBarsInstants) || mission->tree().waiting_at() != execution.node) return;
  } else if (!execution.released) {
    return;
  }
  if (execution.phase == Phase::kPending) Assign(execution);
  if (execution.phase != Phase::kAssigned || may_be_stopping || !execution.executor->connected() ||
      !station_.fleet().ledger.IsStored(execution.ticket)) {
    execution.rechecked = false;
    return;
  }
  if (execution.stale && !execution.instant() && !execution.rechecked) {
    if (mission->waiting()) return;  // That tick began before the change.
    execution.rechecked = true;
    execution.released = false;
    return mission->TickSoon();
  }
  SendStart(execution);
}

void Reconciler::Assign(Execution& execution) {
  const Executors::Match match = station_.OfferFor(execution);
  if (match.executor == nullptr && execution.detached) {
    Log(v1::Event::WARNING, execution, "not sent: no executor offers it any more");
    return Enter(execution, Phase::kEnded);
  }
  if (match.executor == nullptr || !(match.executor->connected() || execution.detached)) return;
  execution.id = station_.fleet().NewId();
  execution.offer = *match.offer;
  execution.process = match.executor->processes.front();
  Attach(execution, *match.executor);
  Enter(execution, Phase::kAssigned);
  execution.ticket = station_.ticket();
}

v1::ExecuteResponse Reconciler::MakeStart(const std::string& id, NodeId node) const {
  v1::ExecuteResponse message;
  v1::StartAction& start = *message.mutable_start();
  start.set_execution_id(id);
  start.set_tree_id(station_.id());
  if (node != kNoNode) {
    start.set_node_id(node);
    start.set_node_name(Cut(station_.mission()->program().node(node).name));
  }
  return message;
}

void Reconciler::SendStart(Execution& execution) {
  if (execution.inputs_from_tick) {
    inputs_changed_ = true;  // What later nodes of that tick wrote follows as an Update.
  } else if (!execution.detached) {
    execution.inputs = station_.mission()->tree().Inputs(execution.node);
  }
  v1::ExecuteResponse message = MakeStart(execution.id, execution.node);
  v1::StartAction& start = *message.mutable_start();
  start.set_run_id(execution.run_id);
  start.set_leaf(execution.leaf);
  start.set_kind(ToProto(execution.offer.kind));
  ToProto(execution.inputs, *start.mutable_inputs());
  start.set_resumes_execution_id(execution.resumes);
  if (execution.progress.kind() == Value::Kind::kObject) {
    ToProto(execution.progress.fields(), *start.mutable_resumes_progress());
  }
  station_.fleet().environment.Send(execution.executor->stream, message);
  // Stored as kAssigned was, so there is nothing to write.
  execution.phase = Phase::kStarted;
  execution.since = station_.fleet().now;
  if (execution.instant() && !execution.detached) station_.mission()->RestartAnswerTimer();
  Log(v1::Event::ACTION_STARTED, execution,
      fmt::format("{} on {}", execution.resumes.empty() ? "started" : "resumed",
                  execution.executor_id));
}

void Reconciler::SendUpdates() {
  inputs_changed_ = false;
  for (Execution& execution : executions_) {
    if (execution.phase != Phase::kStarted || execution.instant() ||
        !execution.executor->connected()) {
      continue;
    }
    engine::PortValues inputs = station_.mission()->tree().Inputs(execution.node);
    if (inputs == execution.inputs) continue;
    execution.inputs = std::move(inputs);
    v1::ExecuteResponse message;
    message.mutable_update()->set_execution_id(execution.id);
    ToProto(execution.inputs, *message.mutable_update()->mutable_inputs());
    station_.fleet().environment.Send(execution.executor->stream, message);
  }
}

void Reconciler::SendQuestion() {
  const Mission* mission = station_.mission();
  if (mission == nullptr || mission->tree().waiting_at() != question_.node) {
    question_ = {};
    return;
  }
  Fleet& fleet = station_.fleet();
  if (fleet.executors.OnStream(question_.stream) != nullptr) return;
  const std::string& leaf = mission->LeafName(question_.node);
  const Executor* executor =
      fleet.executors.Best(station_.id(), station_.labels(), leaf, LeafKind::kQuery).executor;
  if (executor == nullptr || !executor->connected()) return;
  question_.id = kQueryPrefix + fleet.NewId();
  question_.stream = executor->stream;
  v1::ExecuteResponse message = MakeStart(question_.id, question_.node);
  v1::StartAction& start = *message.mutable_start();
  start.set_run_id(station_.runs().latest().run_id());
  start.set_leaf(leaf);
  start.set_kind(v1::QUERY);
  ToProto(mission->tree().Inputs(question_.node), *start.mutable_inputs());
  fleet.environment.Send(executor->stream, message);
}

void Reconciler::SendAcknowledgements() {
  Fleet& fleet = station_.fleet();
  std::erase_if(acknowledgements_, [&](const Acknowledgement& owed) {
    if (fleet.executors.OnStream(owed.stream) == nullptr) return true;  // Its Hello will ask again.
    if (!fleet.ledger.IsStored(owed.ticket)) return false;
    v1::ExecuteResponse message;
    message.mutable_acknowledgement()->set_execution_id(owed.execution_id);
    fleet.environment.Send(owed.stream, message);
    return true;
  });
}

void Reconciler::Enter(Execution& execution, Phase phase) {
  execution.phase = phase;
  execution.since = station_.fleet().now;
  station_.Touch();
  if (phase == Phase::kAssigned || phase == Phase::kStopping) return;
  Executor* executor = std::exchange(execution.executor, nullptr);
  if (executor != nullptr && --executor->stations[&station_] == 0) {
    executor->stations.erase(&station_);
    if (executor->lost) station_.fleet().executors.Retire(*executor);
  }
}

void Reconciler::Attach(Execution& execution, Executor& executor) {
  execution.executor = &executor;
  execution.executor_id = executor.id;
  ++executor.stations[&station_];
}

void Reconciler::Stop(Execution& execution, const std::string& reason) {
  execution.reason = reason;
  Enter(execution, Phase::kStopping);
}

void Reconciler::Renew(Execution& execution) {
  Enter(execution, Phase::kPending);
  const bool bound = !execution.resumes.empty() || execution.detached;
  execution = {.node = execution.node,
               .leaf = execution.leaf,
               .run_id = execution.run_id,
               .offer = execution.offer,
               .since = execution.since,
               .executor_id = bound ? execution.executor_id : "",
               .inputs = execution.inputs,
               .progress = execution.resumes.empty() ? Value() : execution.progress,
               .resumes = execution.resumes,
               .detached = execution.detached};
}

void Reconciler::Log(v1::Event::Kind kind, const Execution& execution, std::string message,
                     v1::NodeStatus status) {
  v1::Event event;
  event.set_run_id(execution.run_id);
  event.set_execution_id(execution.id);
  event.set_node(execution.leaf);
  event.set_status(status);
  event.set_message(std::move(message));
  station_.Record(kind, std::move(event), execution.node);
}

void Reconciler::RemoveEnded() {
  std::erase_if(executions_,
                [](const Execution& execution) { return execution.phase == Phase::kEnded; });
}

}  // namespace grove::fleet
