// The ways in which things stop: traversals cut short, halts, faults and timers.

#include <algorithm>
#include <cmath>

#include "grove/engine/internal/machine.h"
#include "grove/engine/internal/text.h"

namespace grove::engine::internal {
namespace {

constexpr double kLongestTimerSeconds = 1e9;

// People want to hear of the condition, not of the Inverter above it.
NodeId BeneathDecorators(const Node& node) {
  const Node* beneath = &node;
  while (beneath->kind->max_children == 1 && beneath->kind->children_always_run == 1 &&
         !beneath->has_preconditions) {
    beneath = &beneath->first_child();
  }
  return beneath->id;
}

}  // namespace

// The path to `at` keeps its place, except for a guard that this traversal began and that has done
// nothing but look. That starts over, or its first conditions would be trusted unread.
Machine::StopPlan Machine::PlanStop(const Node& at, bool started) const {
  NodeId first_allowed = 0;
  NodeId end_allowed = kNoNode;
  const auto exclude = [&](NodeId node) {
    if (node <= at.id) {
      first_allowed = std::max(first_allowed, node + 1);
    } else {
      end_allowed = std::min(end_allowed, node);
    }
  };
  exclude(last_effect_);
  for (const auto& [id, before] : journal_) {
    const Node& node = code_.nodes[id];
    if (running(node) || node.kind->has_timer || node.kind->memory != Memory::kUntilEnd) {
      exclude(id);
    }
  }

  StopPlan plan{.running = started ? &at : at.parent};
  for (const Node* node = &at; node != nullptr && !halting(); node = node->parent) {
    if (node->id < first_allowed || node->end > end_allowed || running(*node)) break;
    if (progress(*node).timer != Timer::kNone) break;
    if (node->revisit == Revisit::kAhead || node->revisit == Revisit::kAlways) {
      plan = {.rewound = node, .running = node->parent};
    }
  }
  return plan;
}

void Machine::KeepPlaceAfterStop(const Node& top, const Node& at, bool started) {
  const StopPlan plan = PlanStop(at, started);
  if (plan.rewound != nullptr) {
    const NodeStatus status = progress(*plan.rewound).status;
    for (const auto& [id, before] : journal_) {
      if (plan.rewound->Contains(id)) Clear(code_.nodes[id], Memory::kUntilReset);
    }
    if (status != kIdle) Edit(*plan.rewound).status = status;
  }
  for (const Node* node = plan.running; node != top.parent; node = node->parent) {
    Edit(*node).status = kRunning;
    if (host_ != nullptr) Show(*node, kRunning);
  }
  if (can_stop_ && !halting()) debugger_->CutShort(at);
}

void Machine::DropTick() {
  if (waiting_at_ == nullptr) return;
  const Node& leaf = *std::exchange(waiting_at_, nullptr);
  if (!running(leaf) && progress(leaf).flag) TakeAnswer(leaf);
  Host* const host = std::exchange(host_, nullptr);  // It may be gone by now.
  KeepPlaceAfterStop(root_, leaf, false);
  host_ = host;
  CloseJournal();
}

std::vector<Progress> Machine::SettledProgress() {
  std::vector<Progress> settled;
  settled.reserve(states_.size());
  for (const State& state : states_) settled.push_back(state.progress);
  if (waiting_at_ == nullptr) return settled;

  saved_in_wait_ = true;  // Even if the tick ends as it began, that is not what was last saved.
  if (!running(*waiting_at_)) settled[waiting_at_->id].flag = false;
  const StopPlan plan = PlanStop(*waiting_at_, false);
  if (const Node* guard = plan.rewound) {
    for (const auto& [id, before] : journal_) {
      if (guard->Contains(id))
        settled[id] = Cleared(code_.nodes[id], settled[id], Memory::kUntilReset);
    }
    settled[guard->id].status = progress(*guard).status;
  }
  for (const Node* node = plan.running; node != nullptr; node = node->parent) {
    settled[node->id].status = kRunning;
  }
  return settled;
}

void Machine::RestoreProgress(const Node& node, const Progress& progress) {
  states_[node.id].progress = progress;
  states_[node.id].shown = progress.status;
}

void Machine::FinishRestoring() {
  UpdateDeadline();
  CloseJournal();
  changed_ = false;
  board_.CountAllAsRead();
  for (SlotId slot = code_.slots.size(); slot < board_.size(); ++slot) {
    if (board_.info(slot).address.scope != kNoNode) ++invented_keys_;
  }
}

// Idle, and without whatever lasts no longer than `through`.
Progress Machine::Cleared(const Node& node, const Progress& progress, Memory through) {
  if (node.kind->memory <= through) return {};
  if (node.kind->memory != Memory::kUntilReset) return {.position = progress.position};
  Progress kept = progress;
  kept.status = kIdle;
  return kept;
}

void Machine::Clear(const Node& node, Memory through) {
  const Progress cleared = Cleared(node, progress(node), through);
  if (!extras_->stored_values.empty() && node.kind->memory <= through) {
    extras_.Edit().stored_values.erase(node.id);
  }
  if (cleared == progress(node)) return;
  timers_changed_ = timers_changed_ || progress(node).timer == Timer::kPending;
  Edit(node) = cleared;
}

void Machine::ResetChildren(const Node& node, const Node& by, const Node* except) {
  CountWork(node.child_count / 4);
  for (uint32_t i = 0; i < node.child_count; ++i) {
    if (&node.child(i) != except) Reset(node.child(i), by);
  }
}

// Recursive, but no deeper than kMaxDepth, and it never waits.
void Machine::HaltAndReset(const Node& node, DropCause::Kind kind, const Node& by) {
  if (!running(node)) {
    Clear(node, Memory::kUntilReset);
    return;
  }
  if (halt_depth_++ == 0) {
    drop_cause_ = {kind, by.id};
    if (kind == DropCause::Kind::kPreempted) {
      const bool failed = shown(by.id) == kFailure && by.Contains(last_failure_);
      drop_cause_.node = BeneathDecorators(failed ? code_.nodes[last_failure_] : by);
    }
  }
  if (node.kind->halt != nullptr) node.kind->halt(*this, node);
  ResetChildren(node, by);
  Clear(node, Memory::kUntilHalt);
  Show(node, kIdle);
  RunPostcondition(node, kOnHalted);
  if (--halt_depth_ == 0 && faulted_) work_left_ = -1;
}

void Machine::HaltEverything(DropCause cause) {
  work_left_ = kMaxTickWork;
  faulted_ = false;
  ignoring_faults_ = true;
  drop_cause_ = cause;
  ++halt_depth_;
  Reset(root_, root_);
  --halt_depth_;
  ignoring_faults_ = false;
  if (can_stop_) debugger_->Finished();
  for (NodeId id = 0; id < states_.size(); ++id) {
    if (HasProgress(id)) Clear(code_.nodes[id], Memory::kUntilHalt);
  }
}

void Machine::HaltTree(Time now, Host& host) {
  DropTick();
  Prepare(now, host);
  HaltEverything({.kind = DropCause::Kind::kHalted});
  ClearShown();
  UpdateDeadline();
  CloseJournal();
}

void Machine::Forget() {
  for (NodeId id = 0; id < states_.size(); ++id) {
    if (HasProgress(id) && states_[id].progress.status == kIdle) {
      Clear(code_.nodes[id], Memory::kLasting);
    }
  }
  CloseJournal();
}

// With no work left the loop stops at its next node. A halt is let finish first.
Step Machine::Fail(const Node& node, std::string_view message) {
  if (faulted_ || ignoring_faults_) return kStop;
  faulted_ = true;
  extras_.Edit().fault = {node.id, std::string(message)};
  if (!halting()) work_left_ = -1;
  return kStop;
}

TickResult Machine::ConcludeFault() {
  DropTick();
  HaltEverything({DropCause::Kind::kFault, fault().node});
  for (const Node* node = &code_.nodes[fault().node]; node != nullptr; node = node->parent) {
    Show(*node, kFailure);
  }
  last_failure_ = fault().node;
  board_.FinishTick();
  return Conclude(TickResult::End::kFault, kFailure);
}

void Machine::StartTimer(const Node& node, double seconds) {
  const Duration length(std::llround(std::min(seconds, kLongestTimerSeconds) * 1e9));
  Progress& edited = Edit(node);
  edited.timer = length > Duration::zero() ? Timer::kPending : Timer::kFired;
  edited.deadline = edited.timer == Timer::kPending ? now_ + length : Time();
  timers_changed_ = true;
}

void Machine::FireTimers(Time now, Host& host) {
  if (now < next_deadline_) return;
  Prepare(now, host);
  const int64_t work_left_of_waiting_tick = std::exchange(work_left_, kMaxTickWork);
  FireDueTimers();
  work_left_ = work_left_of_waiting_tick;
}

void Machine::FireDueTimers() {
  std::vector<std::pair<Time, NodeId>> due;
  for (const NodeId id : code_.timers) {
    const Progress& timed = states_[id].progress;
    if (timed.timer == Timer::kPending && timed.deadline <= now_) {
      due.emplace_back(timed.deadline, id);
    }
  }
  std::sort(due.begin(), due.end());
  for (const auto& [deadline, id] : due) {
    const Node& node = code_.nodes[id];
    if (progress(node).timer != Timer::kPending) continue;  // An earlier one halted it.
    Edit(node).timer = Timer::kFired;
    Edit(node).deadline = {};
    changed_ = true;
    if (node.kind->expire != nullptr) node.kind->expire(*this, node);
  }
  UpdateDeadline();
}

void Machine::UpdateDeadline() {
  timers_changed_ = false;
  next_deadline_ = kNever;
  for (const NodeId id : code_.timers) {
    const Progress& timed = states_[id].progress;
    if (timed.timer == Timer::kPending) next_deadline_ = std::min(next_deadline_, timed.deadline);
  }
}

}  // namespace grove::engine::internal
