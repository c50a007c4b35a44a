#include "server/fleet/station/reconciler.h"

#include <algorithm>

namespace grove::fleet {

bool Reconciler::confirmed() const { return std::ranges::none_of(executions_, &Execution::owed); }

bool Reconciler::AwaitsTick() const {
  return std::ranges::any_of(executions_, [](const Execution& execution) {
    const phase::Unsent* unsent = execution.unsent();
    return unsent != nullptr && !execution.instant() && NeedsTick(unsent->clearance);
  });
}

bool Reconciler::HasRunningAction() const {
  return std::ranges::any_of(executions_, [](const Execution& execution) {
    return execution.in<phase::Started>() && execution.offer.kind != LeafKind::kInstant &&
           !execution.cleans_up();
  });
}

size_t Reconciler::WantedCount() const {
  return std::ranges::count_if(executions_, [](const Execution& execution) {
    return !std::holds_alternative<role::Abandoned>(execution.role);
  });
}

const Execution* Reconciler::AwaitedAt(NodeId node) const {
  if (node == kNoNode) return nullptr;
  const auto found = std::ranges::find(executions_, node, &Execution::awaited_node);
  return found == executions_.end() ? nullptr : &*found;
}

bool Reconciler::WasAsked(NodeId node) const {
  const Execution* execution = AwaitedAt(node);
  return execution == nullptr || execution->unsent() == nullptr;
}

bool Reconciler::CanAnswer(const Situation& situation) const {
  if (question_ != nullptr && question_->node == situation.waiting_at) return true;
  const Execution* execution = AwaitedAt(situation.waiting_at);
  if (execution == nullptr) return false;
  if (execution->unsent() == nullptr) return execution->in<phase::Started>();
  if ((situation.restraints & execution->barred_by()) != 0) return false;
  return execution->in<phase::Assigned>() ||
         situation.lookups.Serving(execution->leaf, execution->offer.kind, execution->executor_id())
                 .executor != nullptr;
}

Time Reconciler::next_deadline() const {
  Time deadline = kNever;
  for (const Execution& execution : executions_) {
    if (execution.due() > overdue_until_) deadline = std::min(deadline, execution.due());
  }
  return deadline;
}

void Reconciler::Want(Execution wanted) {
  ResultsTaken([&](NodeId node) { return node != wanted.awaited_node(); });
  executions_.push_back(std::move(wanted));
  effects_.emplace_back(effect::Store{});
}

void Reconciler::Ask(NodeId node, std::string leaf, std::string run_id) {
  question_ = std::make_unique<Question>(Question{node, std::move(leaf), std::move(run_id)});
}

void Reconciler::Drop(NodeId node, const std::string& reason, Time now, NodeId cause) {
  const auto execution = std::ranges::find(executions_, node, &Execution::awaited_node);
  if (execution == executions_.end()) return;  // It had finished.
  if (execution->unsent() != nullptr) return End(execution);
  execution->role = role::Abandoned{node};
  effects_.emplace_back(effect::Store{});
  if (!execution->in<phase::Started>()) return Insist(*execution);
  Stop(*execution, StopCause::kTreeMovedOn, reason, now);
  std::get<phase::Stopping>(execution->phase).displaced_by = cause;
}

void Reconciler::EndRun(const std::string& reason, Time now) {
  question_ = nullptr;
  for (auto next = executions_.begin(); next != executions_.end();) {
    const NodeId node = (next++)->awaited_node();
    if (node != kNoNode) Drop(node, reason, now);
  }
  for (auto next = executions_.begin(); next != executions_.end();) {
    const Iterator execution = next++;
    if (execution->abandoned_node() == kNoNode) continue;
    execution->role = role::Abandoned{.former = execution->abandoned_node()};
    effects_.emplace_back(effect::Store{});
    if (!execution->in<phase::Stopping>()) End(execution);
  }
}

void Reconciler::ForgetNodes() {
  for (Execution& execution : executions_) {
    if (auto* abandoned = std::get_if<role::Abandoned>(&execution.role)) *abandoned = {};
  }
}

void Reconciler::ResultsTaken(absl::FunctionRef<bool(NodeId)> is_waiting) {
  for (auto next = executions_.begin(); next != executions_.end();) {
    const Iterator execution = next++;
    if (!execution->in<phase::Finished>() || execution->awaited_node() == kNoNode) continue;
    if (!is_waiting(execution->awaited_node())) End(execution);
  }
}

void Reconciler::TickBegan() {
  clearance_of_started_ = After(clearance_of_started_, ClearanceEvent::kTickBegan);
  for (Execution& execution : executions_) {
    if (phase::Unsent* unsent = execution.unsent()) {
      *unsent = {After(unsent->clearance, ClearanceEvent::kTickBegan), std::nullopt};
    }
  }
}

void Reconciler::ClientWrote() {
  inputs_changed_ = true;
  for (Execution& execution : executions_) {
    if (phase::Unsent* unsent = execution.unsent()) unsent->inputs.reset();
  }
}

void Reconciler::Clear(ClearanceEvent event) {
  clearance_of_started_ = After(clearance_of_started_, event);
  for (Execution& execution : executions_) {
    if (phase::Unsent* unsent = execution.unsent()) {
      unsent->clearance = After(unsent->clearance, event);
    }
  }
}

void Reconciler::Enter(Execution& execution, Execution::Phase phase, Time now) {
  execution.phase = std::move(phase);
  execution.since = now;
  effects_.emplace_back(effect::Store{});
}

void Reconciler::Stop(Execution& execution, StopCause cause, std::string reason, Time now) {
  phase::Stopping stopping{*execution.placement(), cause, std::move(reason)};
  stopping.halt_unsent = !execution.executor()->connected();
  stopping.unasked = cause == StopCause::kInterruption;
  Enter(execution, std::move(stopping), now);
}

void Reconciler::Insist(Execution& execution) {
  auto* stopping = std::get_if<phase::Stopping>(&execution.phase);
  if (stopping == nullptr || !std::exchange(stopping->unasked, false)) return;
  if (stopping->tried_on) stopping->tried_on = 0;
}

void Reconciler::Renew(Execution& execution, Time now) {
  const bool bound = !execution.resumes.empty() || execution.cleans_up();
  if (execution.resumes.empty()) execution.progress = {};
  Enter(execution, phase::Pending{{}, bound ? execution.executor_id() : ""}, now);
}

void Reconciler::End(Iterator execution) {
  clean_up_ended_ |= execution->cleans_up();
  executions_.erase(execution);
  effects_.emplace_back(effect::Store{});
}

effect::Record& Reconciler::Record(v1::Event::Kind kind, const Execution& execution,
                                   std::string message) {
  const auto* abandoned = std::get_if<role::Abandoned>(&execution.role);
  const NodeId node = abandoned != nullptr ? std::min(abandoned->node, abandoned->former)
                                           : execution.awaited_node();
  return std::get<effect::Record>(effects_.emplace_back(effect::Record{
      kind, execution.id(), node, execution.leaf, execution.run_id, std::move(message)}));
}

}  // namespace grove::fleet
