// Nav2's nodes, but for RateController, which is with the timers.

#include <array>

#include "grove/engine/internal/machine.h"
#include "grove/engine/internal/text.h"

namespace grove::engine::internal {
namespace {

constexpr NodeKind Control(NodeKind kind) {
  kind.min_children = 1;
  kind.max_children = NodeKind::kMany;
  kind.keeps_results = true;
  kind.from_nav2 = true;
  return kind;
}

Step StartTally(Machine& machine, const Node& node) {
  machine.scratch(node).tally = 0;
  return Enter(node.first_child());
}

// `position` is the furthest child that has run, and `tally` counts those skipped.
struct PipelineSequence {
  static Step Resume(Machine& machine, const Node& node, const Node& child, NodeStatus status) {
    if (status == kFailure) return Return(kFailure);
    if (const uint32_t furthest = machine.progress(node).position;
        status == kRunning && child.ordinal >= furthest) {
      if (child.ordinal > furthest) machine.Edit(node).position = child.ordinal;
      return Return(kRunning);
    }
    if (status == kSkipped) ++machine.scratch(node).tally;
    if (child.next != nullptr) return Enter(*child.next);
    return Return(machine.scratch(node).tally == node.child_count ? kSkipped : kSuccess);
  }

  static constexpr NodeKind kKind = Control({.name = "PipelineSequence",
                                             .tick = StartTally,
                                             .resume = Resume,
                                             .stored = {.position = "child"},
                                             .revisit = Revisit::kAhead,
                                             .sees_running = true,
                                             .children_always_run = NodeKind::kMany});
};

// `tally` counts the children that have succeeded in this traversal.
struct NonblockingSequence {
  static Step Resume(Machine& machine, const Node& node, const Node& child, NodeStatus status) {
    if (status == kFailure) return Return(kFailure);
    if (status == kSkipped) return machine.Fail(node, "none of its children may be skipped");
    if (status == kSuccess) ++machine.scratch(node).tally;
    if (child.next != nullptr) return Enter(*child.next);
    return Return(machine.scratch(node).tally == node.child_count ? kSuccess : kRunning);
  }

  static constexpr NodeKind kKind = Control({.name = "NonblockingSequence",
                                             .tick = StartTally,
                                             .resume = Resume,
                                             .revisit = Revisit::kAlways,
                                             .sees_running = true,
                                             .children_always_run = NodeKind::kMany});
};

struct PersistentSequence {
  static constexpr std::array kPorts = {PortSpec{"current_child_idx", PortType::kInteger}};

  static std::string Check(const Definition& definition) {
    if (definition.ports[0].key != kNoKey) return "";
    return "current_child_idx must be bound to the key that keeps its place, as in \"{step}\"";
  }

  static void MoveTo(Machine& machine, const Node& node, uint32_t index) {
    machine.Write(node, node.slots[node.ports[0].key], Value::Number(index));
  }

  static Step End(Machine& machine, const Node& node, NodeStatus status) {
    machine.ResetChildren(node, node);
    MoveTo(machine, node, 0);
    return Return(status);
  }

  static Step Tick(Machine& machine, const Node& node) {
    const std::optional<double> index = machine.ReadNumber(node, 0);
    if (!index) return kStop;
    if (*index < 0) return machine.Fail(node, Cat("current_child_idx is ", FormatNumber(*index)));
    if (*index >= node.child_count) return End(machine, node, kSuccess);
    return Enter(node.child(static_cast<uint32_t>(*index)));
  }

  static Step Resume(Machine& machine, const Node& node, const Node& child, NodeStatus status) {
    if (status == kFailure) return End(machine, node, kFailure);
    MoveTo(machine, node, child.ordinal + 1);
    return child.next == nullptr ? End(machine, node, kSuccess) : Enter(*child.next);
  }

  static constexpr NodeKind kKind = Control({.name = "PersistentSequence",
                                             .ports = kPorts,
                                             .tick = Tick,
                                             .resume = Resume,
                                             .check = Check});
};

// `position` is the current child and `count` the retries used.
struct RecoveryNode {
  static constexpr std::array kPorts = {PortSpec{"number_of_retries", PortType::kInteger, "1"}};

  static Step Tick(Machine& machine, const Node& node) {
    const std::optional<double> retries = machine.ReadNumber(node, 0);
    if (!retries) return kStop;
    // Nav2 holds the limit unsigned, so a negative one is as good as none.
    machine.scratch(node).limit = *retries < 0 ? INT32_MAX : static_cast<int32_t>(*retries);
    if (RetriesLeft(machine, node) < 0) return Return(kFailure);
    return Enter(node.child(machine.progress(node).position));
  }

  static int64_t RetriesLeft(Machine& machine, const Node& node) {
    return int64_t{machine.scratch(node).limit} - machine.progress(node).count;
  }

  static Step Resume(Machine& machine, const Node& node, const Node& child, NodeStatus status) {
    if (child.ordinal == 0) {
      if (status != kFailure || RetriesLeft(machine, node) <= 0) return Return(status);
      machine.Edit(node).position = 1;
      return Enter(node.child(1));
    }
    if (status != kSuccess) return Return(kFailure);
    Progress& progress = machine.Edit(node);
    ++progress.count;
    progress.position = 0;
    if (RetriesLeft(machine, node) < 0) return Return(kFailure);
    return machine.must_yield() ? machine.Yield() : Enter(node.first_child());
  }

  static constexpr NodeKind kKind = {.name = "RecoveryNode",
                                     .min_children = 2,
                                     .max_children = 2,
                                     .ports = kPorts,
                                     .tick = Tick,
                                     .resume = Resume,
                                     .stored = {.position = "child", .count = "retries"},
                                     .children_always_run = 1,
                                     .from_nav2 = true};
};

// `position` is the current child, `count` the failures, `tally` this traversal's skips, and
// `limit` whether it wraps around.
struct RoundRobin {
  static constexpr std::array kPorts = {PortSpec{"wrap_around", PortType::kBool, "false"}};
  // The releases of Nav2 that ran version 3 files always wrapped around.
  static constexpr std::array kPortsV3 = {PortSpec{"wrap_around", PortType::kBool, "true"}};

  static Step Tick(Machine& machine, const Node& node) {
    const std::optional<double> wraps = machine.ReadNumber(node, 0);
    if (!wraps) return kStop;
    machine.scratch(node) = {.limit = static_cast<int32_t>(*wraps)};
    return Enter(node.child(machine.progress(node).position));
  }

  static Step Resume(Machine& machine, const Node& node, const Node& child, NodeStatus status) {
    Progress& progress = machine.Edit(node);
    Scratch& scratch = machine.scratch(node);
    progress.position = child.next == nullptr ? 0 : child.ordinal + 1;
    if (status == kFailure) ++progress.count;
    if (status == kSkipped) ++scratch.tally;
    const bool at_end = child.next == nullptr && scratch.limit == 0;
    if (!at_end && status == kSuccess) return Return(kSuccess);
    if (!at_end && progress.count + scratch.tally < node.child_count) {
      return Enter(node.child(progress.position));
    }
    progress.position = 0;
    return Return(scratch.tally == node.child_count ? kSkipped : kFailure);
  }

  static constexpr NodeKind Kind(std::span<const PortSpec> ports, const NodeKind* in_v3) {
    return Control({.name = "RoundRobin",
                    .ports = ports,
                    .tick = Tick,
                    .resume = Resume,
                    .memory = Memory::kUntilHalt,
                    .stored = {.position = "child", .count = "failures"},
                    .in_v3 = in_v3});
  }
};

// `flag` is set once the child has ended.
struct SingleTrigger {
  static Step Tick(Machine& machine, const Node& node) {
    return machine.progress(node).flag ? Return(kFailure) : Enter(node.first_child());
  }

  static Step Resume(Machine& machine, const Node& node, const Node& /*child*/, NodeStatus status) {
    if (Ended(status)) machine.Edit(node).flag = true;
    return Return(status);
  }

  static constexpr NodeKind kKind = Decorator({.name = "SingleTrigger",
                                               .tick = Tick,
                                               .resume = Resume,
                                               .memory = Memory::kUntilReset,
                                               .stored = {.flag = "spent"},
                                               .children_always_run = 1,
                                               .from_nav2 = true});
};

constexpr NodeKind kRoundRobinV3 = RoundRobin::Kind(RoundRobin::kPortsV3, nullptr);

constexpr std::array kNav2Kinds = {
    PipelineSequence::kKind,
    NonblockingSequence::kKind,
    PersistentSequence::kKind,
    RecoveryNode::kKind,
    RoundRobin::Kind(RoundRobin::kPorts, &kRoundRobinV3),
    SingleTrigger::kKind,
};

}  // namespace

std::span<const NodeKind> Nav2Kinds() { return kNav2Kinds; }

}  // namespace grove::engine::internal
