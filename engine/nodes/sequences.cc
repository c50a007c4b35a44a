// Control nodes that go through their children in order.

#include <array>

#include "grove/engine/internal/machine.h"

namespace grove::engine::internal {
namespace {

// `position` is the current child and `count` the children skipped so far. A child that returns
// `kGoOn` lets the next one run.
template <NodeStatus kGoOn, bool kYields>
struct InOrder {
  static Step Tick(Machine& machine, const Node& node) {
    const Node& child = node.child(machine.progress(node).position);
    return kYields ? machine.EnterNotingIfFresh(child) : Enter(child);
  }

  static Step Resume(Machine& machine, const Node& node, const Node& child, NodeStatus status) {
    if (status != kGoOn && status != kSkipped) return Return(status);
    Progress& progress = machine.Edit(node);
    if (status == kSkipped) ++progress.count;
    if (child.next == nullptr) {
      progress.position = 0;
      return Return(progress.count == node.child_count ? kSkipped : kGoOn);
    }
    ++progress.position;
    if (kYields && status == kGoOn && machine.child_was_fresh(node)) return machine.Yield();
    return Tick(machine, node);
  }

  static constexpr NodeKind Kind(std::string_view name, Memory memory = Memory::kUntilEnd) {
    return {.name = name,
            .min_children = 1,
            .max_children = NodeKind::kMany,
            .tick = Tick,
            .resume = Resume,
            .memory = memory,
            .stored = {.position = "child", .count = "skipped"},
            .children_always_run =
                kGoOn == kSuccess && memory == Memory::kUntilEnd ? NodeKind::kMany : 1,
            .since_v4 = kYields};
  }
};

// `position` is only a shortcut: one more than the child known to be the only one not idle, or 0.
template <NodeStatus kGoOn>
struct Reactive {
  // Conditions that pass, and an action that carries on, are dealt with here and not in the loop.
  [[gnu::always_inline]] static Step From(Machine& machine, const Node& node, const Node* child) {
    while (child->next != nullptr && machine.TickIfConditionGives(*child, kGoOn))
      child = child->next;
    const bool steady =
        child->plain_leaf && IsAlone(machine, node, *child) && machine.KeepsRunning(*child);
    return steady ? Return(kRunning) : Enter(*child);
  }

  static bool IsAlone(const Machine& machine, const Node& node, const Node& child) {
    return machine.progress(node).position == child.ordinal + 1;
  }

  static Step Tick(Machine& machine, const Node& node) {
    machine.CountWork(node.child_count);
    machine.scratch(node).tally = 0;
    return From(machine, node, &node.first_child());
  }

  static Step Resume(Machine& machine, const Node& node, const Node& child, NodeStatus status) {
    const bool was_alone = IsAlone(machine, node, child);
    if (status == kRunning) {
      if (!was_alone) {
        machine.ResetChildren(node, child, &child);
        machine.Edit(node).position = child.ordinal + 1;
      }
      return Return(kRunning);
    }
    if (was_alone) machine.Edit(node).position = 0;
    if (status == kSkipped) {
      if (++machine.scratch(node).tally == node.child_count) return Return(kSkipped);
    } else if (status != kGoOn) {
      return Return(status);
    }
    return child.next == nullptr ? Return(kGoOn) : From(machine, node, child.next);
  }

  static constexpr NodeKind Kind(std::string_view name) {
    return {.name = name,
            .min_children = 1,
            .max_children = NodeKind::kMany,
            .tick = Tick,
            .resume = Resume,
            .revisit = Revisit::kAhead,
            .sees_running = true,
            .reactive = true,
            .children_always_run = kGoOn == kSuccess ? NodeKind::kMany : 1};
  }
};

// `position` is the current child, of which the last is the catch, and `count` those skipped.
struct TryCatch {
  static constexpr std::array kPorts = {PortSpec{"catch_on_halt", PortType::kBool, "false", true}};

  static Step Tick(Machine& machine, const Node& node) {
    return Enter(node.child(machine.progress(node).position));
  }

  static Step Resume(Machine& machine, const Node& node, const Node& child, NodeStatus status) {
    if (child.next == nullptr) return Return(kFailure);
    const uint32_t tries = node.child_count - 1;
    Progress& progress = machine.Edit(node);
    if (status == kSkipped) ++progress.count;
    progress.position = status == kFailure ? tries : progress.position + 1;
    if (status == kFailure || progress.position < tries) return Tick(machine, node);
    return Return(progress.count == tries ? kSkipped : kSuccess);
  }

  static void Halt(Machine& machine, const Node& node) {
    const Node& catcher = node.child(node.child_count - 1);
    if (machine.progress(node).position == catcher.ordinal) return;
    if (machine.ReadNumber(node, 0).value_or(0) == 0) return;
    machine.ResetChildren(node, node);
    machine.TickWhileHalting(catcher);
  }

  static constexpr NodeKind kKind = {.name = "TryCatch",
                                     .min_children = 2,
                                     .max_children = NodeKind::kMany,
                                     .ports = kPorts,
                                     .tick = Tick,
                                     .resume = Resume,
                                     .halt = Halt,
                                     .stored = {.position = "child", .count = "skipped"},
                                     .fails_for_child = true,
                                     .children_always_run = 1,
                                     .since_v4 = true};
};

constexpr NodeKind kSequenceWithMemory =
    InOrder<kSuccess, true>::Kind("SequenceWithMemory", Memory::kLasting);

constexpr std::array kSequenceKinds = {
    InOrder<kSuccess, false>::Kind("Sequence"),
    InOrder<kFailure, false>::Kind("Fallback"),
    InOrder<kSuccess, true>::Kind("AsyncSequence"),
    InOrder<kFailure, true>::Kind("AsyncFallback"),
    kSequenceWithMemory,
    Reactive<kSuccess>::Kind("ReactiveSequence"),
    Reactive<kFailure>::Kind("ReactiveFallback"),
    TryCatch::kKind,
    FromVersion3(InOrder<kSuccess, false>::Kind("SequenceStar", Memory::kUntilHalt),
                 &kSequenceWithMemory),
    FromVersion3(InOrder<kFailure, false>::Kind("FallbackStar")),
};

}  // namespace

std::span<const NodeKind> SequenceKinds() { return kSequenceKinds; }

}  // namespace grove::engine::internal
