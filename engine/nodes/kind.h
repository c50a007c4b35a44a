#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "grove/engine/internal/convert.h"
#include "grove/engine/types.h"

namespace grove::engine::internal {

class Machine;
struct Definition;
struct Node;

// What a node asks of the tick loop next. With neither field set, the traversal stops: the Machine
// has been told why.
struct Step {
  const Node* child = nullptr;
  NodeStatus status = NodeStatus::kIdle;
};
inline Step Enter(const Node& child) { return {.child = &child}; }
inline Step Return(NodeStatus status) { return {.status = status}; }
inline constexpr Step kStop;

struct PortSpec {
  static constexpr const char* kRequired = nullptr;
  static constexpr const char* kOptional = "";

  std::string_view name;
  PortType type = PortType::kAny;
  const char* fallback = kRequired;  // Or a default literal.
  bool read_once = false;            // At the node's start, so it may expire afterwards.
  std::string_view v3_name = {};
};

// How long a node keeps what it has stored. Timers, `count` and `flag` go when it ends, except
// with kUntilReset.
enum class Memory : uint8_t {
  kUntilEnd,
  kUntilReset,  // Everything outlasts its end, while its parent keeps it from being idle.
  kUntilHalt,   // `position` outlasts its end.
  kLasting,     // `position` outlasts a halt too.
};

// Whether a running node ticks a child again when that child is not running.
enum class Revisit : uint8_t {
  kNever,
  kAhead,       // On its way to a later child.
  kFirstAhead,  // Likewise, but only the first child, which alone keeps its result.
  kUntilEnded,  // While the child is skipped.
  kAlways,
};

// The names that a node's Progress has in a Snapshot. They are a stored format. A field without one
// is not saved.
struct StoredNames {
  std::string_view position = {};
  std::string_view count = {};
  std::string_view flag = {};
  std::string_view value = {};
};

// Everything about one kind of node.
//
// The loop does what all kinds share: it runs pre- and postconditions, stores the status and, once
// a node ends or is halted, resets its children and clears its Progress. A traversal can stop at
// any descendant and start again from the root, so a kind stores its place before it enters a
// child, and reads its ports before it stores anything.
struct NodeKind {
  static constexpr uint32_t kMany = UINT32_MAX;

  std::string_view name;
  uint32_t min_children = 0;
  uint32_t max_children = 0;
  std::span<const PortSpec> ports = {};

  Step (*tick)(Machine&, const Node&) = nullptr;
  // Takes the status of the child that `tick` or `resume` entered.
  Step (*resume)(Machine&, const Node&, const Node& child, NodeStatus) = nullptr;
  // Comes before the children are reset.
  void (*halt)(Machine&, const Node&) = nullptr;
  // Comes when the node's timer fires.
  void (*expire)(Machine&, const Node&) = nullptr;
  // What is wrong with a node's literal ports, if anything.
  std::string (*check)(const Definition&) = nullptr;

  Memory memory = Memory::kUntilEnd;
  StoredNames stored = {};
  Revisit revisit = Revisit::kNever;
  bool has_timer = false;
  bool sees_running = false;     // Else a child's RUNNING passes through, with no `resume`.
  bool keeps_results = false;    // Else a child is idle as soon as it ends.
  bool fails_for_child = false;  // Its FAILURE can be due to a child that failed earlier.
  bool watches_key = false;      // `position` is the version that it last saw of its first port.
  bool reactive = false;         // A running child displaces every other.
  uint32_t children_always_run = 0;  // How many of the first children run whenever it succeeds.

  // The ID of a leaf that goes ahead of its children, to ask the robot what it alone knows.
  std::string_view asks = {};
  // Stored state may be that of a gate of this name, a Sequence of a leaf and the child. So the
  // child's path ends in /1 even if the node asks nothing.
  bool replaces_gate = false;

  // A user's own node may bear the name of one that is either of these.
  bool since_v4 = false;
  bool from_nav2 = false;
  bool v3_only = false;
  const NodeKind* in_v3 = nullptr;  // What the name means in a version 3 file, if that differs.
  const NodeKind* in_v4 = nullptr;

  // Whether BehaviorTree.CPP itself has it, so that no tree or template may take its name.
  bool reserved() const { return !v3_only && !from_nav2 && !replaces_gate; }
};

constexpr NodeKind Decorator(NodeKind kind) {
  kind.min_children = kind.max_children = 1;
  return kind;
}

constexpr NodeKind ReplacingGate(NodeKind kind) {
  kind.replaces_gate = true;
  return kind;
}

constexpr NodeKind SinceVersion4(NodeKind kind) {
  kind.since_v4 = true;
  return kind;
}

constexpr NodeKind FromVersion3(NodeKind kind, const NodeKind* in_v4 = nullptr) {
  kind.v3_only = true;
  kind.in_v4 = in_v4;
  return kind;
}

// The `tick` and the `resume` of a node that has no say in the matter.
Step EnterFirstChild(Machine& machine, const Node& node);
Step PassResult(Machine& machine, const Node& node, const Node& child, NodeStatus status);

// Null if no built-in has that name.
const NodeKind* FindKind(std::string_view name);
// The names of today's built-ins that take children, or of those that take none.
std::span<const std::string_view> KindNames(bool with_children);

const NodeKind& CustomLeafKind();
const NodeKind& Version3ParallelKind();

// One family each, for FindKind.
std::span<const NodeKind> BlackboardKinds();
std::span<const NodeKind> BranchKinds();
std::span<const NodeKind> DecoratorKinds();
std::span<const NodeKind> LoopKinds();
std::span<const NodeKind> Nav2Kinds();
std::span<const NodeKind> Nav2ControllerKinds();
std::span<const NodeKind> ParallelKinds();
std::span<const NodeKind> ResourceKinds();
std::span<const NodeKind> SequenceKinds();
std::span<const NodeKind> TimerKinds();

}  // namespace grove::engine::internal
