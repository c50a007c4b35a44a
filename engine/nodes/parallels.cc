// Control nodes that run their children side by side.

#include <algorithm>
#include <array>

#include "grove/engine/internal/machine.h"
#include "grove/engine/internal/text.h"

namespace grove::engine::internal {
namespace {

// A negative count is counted back from the number of children.
uint32_t Resolve(double count, size_t children) {
  return static_cast<uint32_t>(count < 0 ? std::max(static_cast<double>(children) + count + 1, 0.0)
                                         : count);
}

std::string Excess(const Port& port, double count, size_t children) {
  if (Resolve(count, children) <= children) return "";
  return Cat(port.name, " is ", FormatNumber(count), ", but there ",
             children == 1 ? "is only 1 child" : Cat("are only ", children, " children"));
}

std::string CheckCounts(const Definition& definition) {
  for (const Port& port : definition.ports) {
    if (!IsNumeric(port.literal)) continue;
    std::string excess = Excess(port, port.literal.number(), definition.children.size());
    if (!excess.empty()) return excess;
  }
  return "";
}

std::optional<double> ReadCount(Machine& machine, const Node& node, size_t port) {
  const std::optional<double> count = machine.ReadNumber(node, port);
  if (!count || *count <= node.child_count) return count;
  machine.Fail(node, Excess(node.ports[port], *count, node.child_count));
  return std::nullopt;
}

// `position` counts the children that have succeeded and `count` those that have failed. In the
// Scratch, `limit` is success_count as written, `second_limit` the failures that are too many, and
// `tally` the children skipped in this traversal.
template <typename Rule>
struct SideBySide {
  static Step Begin(Machine& machine, const Node& node, std::optional<double> successes,
                    size_t failures_port) {
    const std::optional<double> failures =
        successes ? ReadCount(machine, node, failures_port) : std::nullopt;
    if (!failures) return kStop;
    machine.CountWork(node.child_count);
    machine.scratch(node) = {
        .limit = static_cast<int32_t>(*successes),
        .second_limit = static_cast<uint16_t>(std::max(Resolve(*failures, node.child_count), 1U))};
    return From(machine, node, &node.first_child());
  }

  static Step From(Machine& machine, const Node& node, const Node* child) {
    for (; child != nullptr; child = child->next) {
      if (!Ended(machine.progress(*child).status)) return Enter(*child);
      const NodeStatus verdict = Rule::Verdict(machine, node);
      if (verdict != kRunning) return Return(verdict);
    }
    return Return(machine.scratch(node).tally == node.child_count ? kSkipped : kRunning);
  }

  static Step Resume(Machine& machine, const Node& node, const Node& child, NodeStatus status) {
    if (status == kSuccess) ++machine.Edit(node).position;
    if (status == kFailure) ++machine.Edit(node).count;
    if (status == kSkipped) ++machine.scratch(node).tally;
    const NodeStatus verdict = Rule::Verdict(machine, node);
    return verdict == kRunning ? From(machine, node, child.next) : Return(verdict);
  }

  static constexpr NodeKind Kind(std::string_view name, std::span<const PortSpec> ports) {
    return {.name = name,
            .min_children = 1,
            .max_children = NodeKind::kMany,
            .ports = ports,
            .tick = Rule::Tick,
            .resume = Resume,
            .check = CheckCounts,
            .stored = {.position = "successes", .count = "failures"},
            .revisit = Revisit::kUntilEnded,
            .sees_running = true,
            .keeps_results = true,
            .fails_for_child = true,
            .children_always_run = 1};
  }
};

struct Parallel {
  static constexpr std::array kPorts = {
      PortSpec{"success_count", PortType::kInteger, "-1", false, "success_threshold"},
      PortSpec{"failure_count", PortType::kInteger, "1", false, "failure_threshold"}};
  // With the single threshold of early releases, it fails once it can no longer succeed.
  static constexpr std::array kEarlyPorts = {PortSpec{"threshold", PortType::kInteger},
                                             PortSpec{"failure_count", PortType::kInteger, "-1"}};

  static Step Tick(Machine& machine, const Node& node) {
    return SideBySide<Parallel>::Begin(machine, node, ReadCount(machine, node, 0), 1);
  }

  static NodeStatus Verdict(Machine& machine, const Node& node) {
    const Progress& progress = machine.progress(node);
    const Scratch& scratch = machine.scratch(node);
    const uint32_t needed = Resolve(scratch.limit, node.child_count);
    if (progress.position + (scratch.limit < 0 ? scratch.tally : 0) >= needed) return kSuccess;
    const bool hopeless = node.child_count - progress.count < needed;
    return hopeless || progress.count == scratch.second_limit ? kFailure : kRunning;
  }
};

struct ParallelAll {
  static constexpr std::array kPorts = {PortSpec{"max_failures", PortType::kInteger, "1"}};

  static Step Tick(Machine& machine, const Node& node) {
    return SideBySide<ParallelAll>::Begin(machine, node, 0, 0);
  }

  static NodeStatus Verdict(Machine& machine, const Node& node) {
    const Progress& progress = machine.progress(node);
    const Scratch& scratch = machine.scratch(node);
    if (scratch.tally == node.child_count) return kSkipped;
    if (progress.position + progress.count + scratch.tally < node.child_count) return kRunning;
    return progress.count >= scratch.second_limit ? kFailure : kSuccess;
  }
};

// Version 3 counts afresh on each tick, so a child that has ended counts only once the tick has
// passed it, and a threshold of 0 is never reached. In the Scratch, `limit` holds both thresholds,
// `tally` the successes so far and `second_limit` the failures.
struct ParallelV3 {
  static Step Tick(Machine& machine, const Node& node) {
    const std::optional<double> successes = ReadCount(machine, node, 0);
    const std::optional<double> failures = successes ? ReadCount(machine, node, 1) : std::nullopt;
    if (!failures) return kStop;
    machine.CountWork(node.child_count);
    machine.scratch(node) = {.limit =
                                 static_cast<int32_t>(Resolve(*successes, node.child_count) << 16 |
                                                      Resolve(*failures, node.child_count))};
    return From(machine, node, &node.first_child());
  }

  static NodeStatus Count(Machine& machine, const Node& node, NodeStatus status) {
    Scratch& scratch = machine.scratch(node);
    const uint32_t needed = static_cast<uint32_t>(scratch.limit) >> 16;
    const uint32_t too_many = static_cast<uint32_t>(scratch.limit) & UINT16_MAX;
    if (status == kRunning) return kRunning;
    if (status != kFailure) return ++scratch.tally == needed ? kSuccess : kRunning;
    const uint32_t failures = ++scratch.second_limit;
    return failures == too_many || failures > node.child_count - needed ? kFailure : kRunning;
  }

  static Step From(Machine& machine, const Node& node, const Node* child) {
    for (; child != nullptr; child = child->next) {
      const NodeStatus status = machine.progress(*child).status;
      if (!Ended(status)) return Enter(*child);
      if (const NodeStatus result = Count(machine, node, status); result != kRunning)
        return Return(result);
    }
    return Return(kRunning);
  }

  static Step Resume(Machine& machine, const Node& node, const Node& child, NodeStatus status) {
    const NodeStatus result = Count(machine, node, status);
    return result == kRunning ? From(machine, node, child.next) : Return(result);
  }
};

constexpr NodeKind kParallelV3 = [] {
  NodeKind kind = SideBySide<Parallel>::Kind("Parallel", Parallel::kPorts);
  kind.tick = ParallelV3::Tick;
  kind.resume = ParallelV3::Resume;
  return kind;
}();

constexpr std::array kParallelKinds = {
    SideBySide<Parallel>::Kind("Parallel", Parallel::kPorts),
    SinceVersion4(SideBySide<ParallelAll>::Kind("ParallelAll", ParallelAll::kPorts)),
    FromVersion3(SideBySide<Parallel>::Kind("ParallelNode", Parallel::kEarlyPorts)),
};

}  // namespace

std::span<const NodeKind> ParallelKinds() { return kParallelKinds; }
const NodeKind& Version3ParallelKind() { return kParallelV3; }

}  // namespace grove::engine::internal
