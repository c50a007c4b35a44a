#include "grove/engine/internal/debugger.h"

#include <algorithm>

#include "grove/engine/internal/machine.h"

namespace grove::engine::internal {

using Mode = Debugging::Mode;

Debugger::Debugger(const Machine& machine)
    : machine_(machine), seen_since_(machine.code().nodes.size()) {}

void Debugger::Set(Debugging state) {
  // Nothing is known of the ticks that it has not followed.
  if (!state_.can_stop()) seen_before_.assign(seen_since_.size(), true);
  state_ = std::move(state);
  if (!state_.can_stop()) state_ = {.stops = state_.stops};
  FindHolder();
}

void Debugger::FindHolder() {
  holder_ = state_.place == kNoNode ? nullptr : machine_.code().nodes[state_.place].parent;
  while (holder_ != nullptr && !machine_.running(*holder_)) holder_ = holder_->parent;
}

void Debugger::ForgetLostPlace() {
  if (holder_ != nullptr && !machine_.running(*holder_)) state_.place = kNoNode;
}

bool Debugger::Admits(const Node& node) {
  if (node.parent == nullptr) parent_ = nullptr;
  ForgetLostPlace();
  if (node.id == state_.place && state_.mode == Mode::kStopped) {
    has_stopped_ = true;
    return false;
  }
  const bool admitted = node.id == state_.place && state_.admitted;
  if (node.id >= state_.place) state_.place = kNoNode;
  if (admitted || machine_.progress(node).status != kIdle || IsRepeat(node)) return Admit(node);
  if (state_.mode != Mode::kStopped && (state_.mode != Mode::kStepping || node.child_count > 0) &&
      !std::binary_search(state_.breakpoints.begin(), state_.breakpoints.end(), node.id)) {
    return Admit(node);
  }
  state_.mode = Mode::kStopped;
  state_.place = node.id;
  state_.admitted = false;
  ++state_.stops;
  has_stopped_ = true;
  return false;
}

bool Debugger::Admit(const Node& node) {
  seen_since_[node.id] = true;
  return true;
}

bool Debugger::IsRepeat(const Node& node) {
  if (node.leaf != kNoLeaf && machine_.leaf_kind(node.leaf) == LeafKind::kAction) return false;
  if (seen_before_[node.id] || seen_since_[node.id]) {
    return state_.place != kNoNode || IsInGuard(node);
  }
  // A guard must reach its verdict, even by a new way.
  return state_.mode == Mode::kStopped && OnlyLooks(node) && IsInGuard(node);
}

bool Debugger::IsInGuard(const Node& node) {
  const Node* top = &node;
  while (top->parent != nullptr && !machine_.running(*top->parent)) top = top->parent;
  if (top->revisit == Revisit::kAlways) return !top->parent->kind->asks.empty();
  if (top->revisit == Revisit::kUntilEnded) return machine_.shown(top->id) == kSkipped;
  if (top->revisit != Revisit::kAhead) return false;
  if (top->parent->Contains(state_.place) && state_.place >= top->end) return true;
  if (std::exchange(parent_, top->parent) != top->parent) {
    last_running_ = 0;
    for (const Node* child = &parent_->first_child(); child != nullptr; child = child->next) {
      if (machine_.running(*child)) last_running_ = child->id;
    }
  }
  return last_running_ > top->id;
}

bool Debugger::OnlyLooks(const Node& node) const {
  if (node.leaf == kNoLeaf) return node.child_count > 0 || node.kind->name == "ScriptCondition";
  const LeafKind kind = machine_.leaf_kind(node.leaf);
  return kind == LeafKind::kCondition || kind == LeafKind::kQuery ||
         (kind == LeafKind::kUnbound && machine_.board()[node.own_key].has_value);
}

void Debugger::CutShort(const Node& at) {
  if (!has_stopped_) {
    ForgetLostPlace();
    if (state_.place != kNoNode || state_.mode == Mode::kStopped) return;
    state_.place = at.id;
    state_.admitted = true;
  }
  FindHolder();
}

void Debugger::Finished() {
  state_.place = kNoNode;
  seen_before_.swap(seen_since_);
  seen_since_.assign(seen_before_.size(), false);
}

}  // namespace grove::engine::internal
