// Control nodes that choose one child.

#include <array>

#include "grove/engine/internal/machine.h"

namespace grove::engine::internal {
namespace {

Step SkippedTest(Machine& machine, const Node& node) {
  return machine.Fail(node, "the first child was skipped, so no branch can be chosen");
}

// `position` is the current child.
struct IfThenElse {
  static Step Tick(Machine& machine, const Node& node) {
    return Enter(node.child(machine.progress(node).position));
  }

  static Step Resume(Machine& machine, const Node& node, const Node& child, NodeStatus status) {
    if (child.ordinal > 0) return Return(status);
    if (status == kSkipped) return SkippedTest(machine, node);
    const uint32_t branch = status == kSuccess ? 1 : 2;
    if (branch == node.child_count) return Return(kFailure);
    machine.Edit(node).position = branch;
    return Enter(node.child(branch));
  }

  static constexpr NodeKind kKind = {.name = "IfThenElse",
                                     .min_children = 2,
                                     .max_children = 3,
                                     .tick = Tick,
                                     .resume = Resume,
                                     .stored = {.position = "child"},
                                     .children_always_run = 1};
};

struct WhileDoElse {
  static Step Resume(Machine& machine, const Node& node, const Node& child, NodeStatus status) {
    if (child.ordinal > 0) return Return(status);
    if (status == kSkipped) return SkippedTest(machine, node);
    const uint32_t branch = status == kSuccess ? 1 : 2;
    if (branch == node.child_count) return Return(kFailure);
    if (node.child_count == 3) machine.Reset(node.child(3 - branch), child);
    return Enter(node.child(branch));
  }

  static constexpr NodeKind kKind = {.name = "WhileDoElse",
                                     .min_children = 2,
                                     .max_children = 3,
                                     .tick = EnterFirstChild,
                                     .resume = Resume,
                                     .revisit = Revisit::kFirstAhead,
                                     .keeps_results = true,
                                     .children_always_run = 1};
};

// `position` is the child last chosen.
struct Switch {
  static constexpr PortSpec Case(std::string_view name) {
    return {name, PortType::kAny, PortSpec::kOptional};
  }

  static std::optional<double> AsNumber(const Value& value, const Value& other) {
    if (IsNumeric(value)) return value.number();
    if (!IsText(value)) return std::nullopt;
    if (other.kind() == Value::Kind::kBool) return ParseBool(value.text());
    return ParseNumber(value.text());
  }

  static bool Matches(Machine& machine, const Value& a, const Value& b) {
    if (IsText(a) && machine.Equal(a, b)) return true;
    const std::optional<double> left = AsNumber(a, b);
    const std::optional<double> right = left ? AsNumber(b, a) : std::nullopt;
    return right && NearlyEqual(*left, *right);
  }

  static Step Tick(Machine& machine, const Node& node) {
    const std::optional<Value> variable = machine.ReadOptionalPort(node, 0);
    if (!variable) return kStop;
    uint32_t chosen = 0;
    for (; chosen + 1 < node.child_count; ++chosen) {
      const std::optional<Value> option = machine.ReadOptionalPort(node, chosen + 1);
      if (!option) return kStop;
      if (Matches(machine, *variable, *option)) break;
    }
    if (const uint32_t before = machine.progress(node).position; before != chosen) {
      machine.Reset(node.child(before), node);
      machine.Edit(node).position = chosen;
    }
    return Enter(node.child(chosen));
  }

  static constexpr NodeKind Kind(std::string_view name, std::span<const PortSpec> ports) {
    const auto children = static_cast<uint32_t>(ports.size());
    return {.name = name,
            .min_children = children,
            .max_children = children,
            .ports = ports,
            .tick = Tick,
            .resume = PassResult,
            .stored = {.position = "child"}};
  }
};

constexpr std::array kSwitchPorts = {Switch::Case("variable"), Switch::Case("case_1"),
                                     Switch::Case("case_2"),   Switch::Case("case_3"),
                                     Switch::Case("case_4"),   Switch::Case("case_5"),
                                     Switch::Case("case_6")};

constexpr std::array kBranchKinds = {
    IfThenElse::kKind,
    WhileDoElse::kKind,
    Switch::Kind("Switch2", std::span(kSwitchPorts).first(3)),
    Switch::Kind("Switch3", std::span(kSwitchPorts).first(4)),
    Switch::Kind("Switch4", std::span(kSwitchPorts).first(5)),
    Switch::Kind("Switch5", std::span(kSwitchPorts).first(6)),
    Switch::Kind("Switch6", kSwitchPorts),
};

}  // namespace

std::span<const NodeKind> BranchKinds() { return kBranchKinds; }

}  // namespace grove::engine::internal
