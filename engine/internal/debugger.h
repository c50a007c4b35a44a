#pragma once

#include <utility>
#include <vector>

#include "grove/engine/debugging.h"
#include "grove/engine/internal/code.h"

namespace grove::engine::internal {

// Tells a node that begins from one that a tick only passes again, and stops at the first kind.
class Debugger {
 public:
  explicit Debugger(const Machine& machine);

  const Debugging& state() const { return state_; }
  void Set(Debugging state);

  // Before each node that a traversal enters. If false, the traversal must stop.
  bool Admits(const Node& node);
  // A traversal has stopped at `at`, for any reason, and the nodes above have kept their place.
  void CutShort(const Node& at);
  // Whether it has stopped a traversal since the last call.
  bool TakeStop() { return std::exchange(has_stopped_, false); }
  // A tick has gone all the way, or the tree has been halted.
  void Finished();

 private:
  void FindHolder();
  void ForgetLostPlace();
  bool IsRepeat(const Node& node);
  bool IsInGuard(const Node& node);
  bool OnlyLooks(const Node& node) const;
  bool Admit(const Node& node);

  const Machine& machine_;
  Debugging state_;
  const Node* holder_ = nullptr;  // The place lasts for as long as this node above it runs.
  // The nodes that the last finished tick began, and those that have begun since.
  std::vector<bool> seen_before_;
  std::vector<bool> seen_since_;
  // A parent and its last running child, as this traversal found them.
  const Node* parent_ = nullptr;
  NodeId last_running_ = 0;
  bool has_stopped_ = false;
};

}  // namespace grove::engine::internal
