// The tick loop.

#include "grove/engine/internal/machine.h"

#include "grove/engine/bounds.h"

namespace grove::engine::internal {
namespace {

constexpr size_t kCallWork = 16;
constexpr size_t kSmallJournal = 4;

static_assert(kMaxNodes <= UINT16_MAX, "Scratch counts children in 16 bits");

}  // namespace

Machine::Machine(const Code& code)
    : code_(code),
      root_(code.nodes.front()),
      states_(code.nodes.size()),
      board_(code),
      registers_(code.registers),
      leaf_kinds_(code.leaves.size()) {}

inline Step Machine::Start(const Node& node) {
  if (--work_left_ < 0) [[unlikely]] {
    return Fail(node, "one traversal did too much work on large values or long scripts");
  }
  return node.has_preconditions ? StartWithPreconditions(node) : node.tick(*this, node);
}

// Goes on from the `step` that `from` took, until `top` has a status. IDLE if it stopped short.
template <bool kCanStop>
NodeStatus Machine::Run(const Node& top, const Node& from, Step step) {
  State* const states = states_.data();
  const Node* node = &from;
  const Node* child = nullptr;  // Whose status `node` last took, in this traversal.
  bool child_failed = false;
  while (true) {
    while (step.child != nullptr) {
      node = step.child;
      child = nullptr;
      step = kCanStop && !debugger_->Admits(*node) ? kStop : Start(*node);
    }
    const NodeStatus status = step.status;
    if (status == kRunning) {
      while (true) {
        if (states[node->id].progress.status != kRunning) Edit(*node).status = kRunning;
        if (states[node->id].shown != kRunning) ShowChange(*node, kRunning);
        if (node == &top) return kRunning;
        if (!node->parent->passes_running) break;
        node = node->parent;
      }
    } else if (status == kIdle) {
      if (waiting_at_ == nullptr) KeepPlaceAfterStop(top, *node, child != nullptr);
      return kIdle;
    } else {
      const State& state = states[node->id];
      if (status == kFailure) NoteFailure(*node, child != nullptr && child_failed);
      if (state.progress.status != kIdle || state.journaled || node->ends_with_work) {
        End(*node, status, child == nullptr ? *node : *child);
      }
      if (state.shown != status) ShowChange(*node, status);
      if (node == &top) return status;
    }
    child = node;
    child_failed = status == kFailure;
    node = node->parent;
    step = node->resume(*this, *node, *child, status);
  }
}

inline void Machine::NoteFailure(const Node& node, bool child_failed) {
  if (child_failed || halting()) return;
  if (!node.kind->fails_for_child || !node.Contains(last_failure_)) last_failure_ = node.id;
}

Step Machine::StartWithPreconditions(const Node& node) {
  const NodeStatus status = progress(node).status;
  if (Ended(status)) return node.tick(*this, node);
  for (const Hook hook : {kFailureIf, kSuccessIf, kSkipIf, kWhile}) {
    const Script* script = node.definition->hooks[hook].get();
    if (script == nullptr || (status == kRunning && hook != kWhile)) continue;
    const std::optional<bool> holds = Test(node, *script, kHookNames[hook]);
    if (!holds) return kStop;
    if (*holds == (hook == kWhile)) continue;
    Reset(node, node);
    if (hook == kFailureIf) return Return(kFailure);
    return Return(hook == kSuccessIf ? kSuccess : kSkipped);
  }
  return node.tick(*this, node);
}

void Machine::End(const Node& node, NodeStatus status, const Node& by) {
  const NodeStatus before = progress(node).status;
  if (before == kRunning || node.kind->keeps_results) ResetChildren(node, by);

  // A reactive parent resets its children later in this traversal. Should that stop short, a leaf
  // that took time must still have its result, and not run again.
  const bool awaits_reset = before != kIdle && node.child_count == 0 && node.parent != nullptr &&
                            node.parent->kind->reactive;
  const bool kept = Ended(status) && (node.result_kept || awaits_reset);
  const bool answered_running = kept && node.leaf != kNoLeaf && progress(node).count != 0;
  Clear(node, kept ? Memory::kUntilEnd : Memory::kUntilReset);
  if (kept) Edit(node).status = status;
  if (answered_running) Edit(node).count = 1;

  if (!Ended(status) || (awaits_reset && Ended(before))) return;
  RunPostcondition(node, status == kSuccess ? kOnSuccess : kOnFailure);
  RunPostcondition(node, kPost);
}

void Machine::Prepare(Time now, Host& host) {
  host_ = &host;
  now_ = now;
}

TickResult Machine::Tick(Time now, Host& host, bool exactly_once) {
  if (waiting_at_ != nullptr) DropTick();
  Prepare(now, host);
  work_left_ = kMaxTickWork;
  traversals_left_ = exactly_once ? 1 : kMaxTraversals;
  asked_executor_ = false;
  board_.BeginTick();
  if (run_finished_) ClearShown();
  if (now >= next_deadline_) FireDueTimers();
  if (faulted_) return ConcludeFault();
  yielded_ = false;
  last_effect_ = kNoNode;
  if (can_stop_) return TraverseWithStops(root_, Enter(root_));
  return Traverse<false>(root_, Enter(root_));
}

TickResult Machine::Continue(Time now, Host& host) {
  if (waiting_at_ == nullptr) return Tick(now, host, false);
  if (!progress(*waiting_at_).flag && !IsLong(*waiting_at_))
    return {.end = TickResult::End::kWaiting};
  Prepare(now, host);
  const Node& leaf = *std::exchange(waiting_at_, nullptr);
  const Step step = leaf.tick(*this, leaf);
  return can_stop_ ? TraverseWithStops(leaf, step) : Traverse<false>(leaf, step);
}

void Machine::TickWhileHalting(const Node& node) { Run<false>(node, node, Enter(node)); }

void Machine::Debug(Debugging debugging) {
  if (debugger_ == nullptr) debugger_ = std::make_unique<Debugger>(*this);
  can_stop_ = debugging.can_stop();
  board_.HideVerdicts(can_stop_);
  debugger_->Set(std::move(debugging));
}

TickResult Machine::TraverseWithStops(const Node& from, Step step) {
  TickResult result = Traverse<true>(from, step);
  if (debugger_->TakeStop() && result.end == TickResult::End::kUnknown) {
    result.end = TickResult::End::kStopped;
  }
  if (result.end == TickResult::End::kFinished) debugger_->Finished();
  return result;
}

template <bool kCanStop>
inline TickResult Machine::Traverse(const Node& from, Step step) {
  NodeStatus status = Run<kCanStop>(root_, from, step);
  while (yielded_ && status == kRunning && !faulted_ && --traversals_left_ > 0 && !must_yield()) {
    yielded_ = false;
    last_effect_ = kNoNode;
    status = Run<kCanStop>(root_, root_, Enter(root_));
  }
  if (faulted_) return ConcludeFault();
  if (status == kIdle) {
    return Conclude(waiting_at_ ? TickResult::End::kWaiting : TickResult::End::kUnknown, kRunning);
  }
  board_.FinishTick();
  const bool steady = status == kRunning && journal_.empty() && !changed_ && !asked_executor_ &&
                      !yielded_ && !timers_changed_ && !saved_in_wait_ &&
                      last_failure_ == reported_failure_;
  return steady ? TickResult() : Conclude(TickResult::End::kFinished, status);
}

TickResult Machine::Conclude(TickResult::End end, NodeStatus status) {
  if (timers_changed_) UpdateDeadline();
  if (end == TickResult::End::kWaiting) {
    return {end, status, changed_ || saved_in_wait_, true, changed_};
  }
  if (!journal_.empty()) CloseJournal();
  run_finished_ = status != kRunning;
  if (const NodeId before = std::exchange(reported_failure_, last_failure_);
      before != last_failure_ && running(root_)) {
    changed_ = changed_ || MayFailAnAncestor(before) || MayFailAnAncestor(last_failure_);
  }
  // A tick depends only on the state, the answers and the time, so one that changed nothing and
  // asked nothing would be repeated exactly.
  const bool moved = std::exchange(changed_, false);
  const bool changed = std::exchange(saved_in_wait_, false) || moved;
  return {end, status, changed, changed || asked_executor_ || (yielded_ && must_yield()), moved};
}

void Machine::Journal(const Node& node) {
  states_[node.id].journaled = true;
  journal_.emplace_back(node.id, progress(node));
}

void Machine::CloseJournal() {
  for (const auto& [node, before] : journal_) {
    states_[node].journaled = false;
    changed_ = changed_ || states_[node].progress != before;
  }
  journal_.clear();
  // Steady ticks reuse the space, but those that change things leave none of theirs behind.
  if (changed_ && journal_.capacity() > kSmallJournal) journal_.shrink_to_fit();
}

bool Machine::MayFailAnAncestor(NodeId failure) const {
  if (failure == kNoNode) return false;
  for (const Node* node = code_.nodes[failure].parent; node != nullptr; node = node->parent) {
    if (node->kind->fails_for_child) return true;
  }
  return false;
}

void Machine::ShowChange(const Node& node, NodeStatus status) {
  states_[node.id].shown = status;
  CountWork(1);
  host_->Shown(node.id, status);
}

void Machine::ClearShown() {
  for (NodeId id = 0; id < states_.size(); ++id) {
    if (shown(id) != kIdle) ShowChange(code_.nodes[id], kIdle);
  }
  run_finished_ = false;
  last_failure_ = kNoNode;
}

Step Machine::Stop(Unknown unknown) {
  if (!halting()) unknown_ = unknown;
  return kStop;
}

Step Machine::Wait(const Node& node) {
  if (halting()) return kStop;
  waiting_at_ = &node;
  if (running(node)) {
    for (const Node* above = &node; above != nullptr; above = above->parent) Show(*above, kRunning);
  }
  return kStop;
}

void Machine::BindLeaf(LeafId leaf, LeafKind kind) {
  leaf_kinds_[leaf] = kind;
  changed_ = true;
  if (kind == LeafKind::kCondition) board_.MakeCondition(code_.leaf_keys[leaf]);
}

void Machine::Finish(const Node& node, Answer answer) {
  if (node.leaf == kNoLeaf || (!running(node) && &node != waiting_at_)) return;
  if (answer.status != kSuccess) answer.status = kFailure;
  extras_.Edit().answers.insert_or_assign(node.id, std::move(answer));
  Edit(node).flag = true;
  changed_ = changed_ || running(node);
}

void Machine::KeepRunning(const Node& node) {
  if (node.leaf == kNoLeaf || !running(node) || IsLong(node)) return;
  Edit(node).count = 1;
  changed_ = true;
}

Answer Machine::TakeAnswer(const Node& node) {
  Edit(node).flag = false;
  return std::move(extras_.Edit().answers.extract(node.id).mapped());
}

void Machine::NoteCall(const Node& node, LeafKind kind) {
  CountWork(kCallWork + node.definition->ports.size());
  if (kind == LeafKind::kAction) {
    changed_ = true;
  } else {
    asked_executor_ = true;
  }
  if (kind != LeafKind::kQuery) last_effect_ = node.id;
}

}  // namespace grove::engine::internal
