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

  static std::optional<double> AsNumber(const Code& code, const Value& value, const Value& other) {
    if (IsNumeric(value)) return value.number();
    if (!IsText(value)) return std::nullopt;
    if (const std::optional<double> constant = code.FindEnum(value.text())) return constant;
    if (other.kind() == Value::Kind::kBool) return ParseBool(value.text());
    return ParseNumber(value.text());
  }

  static bool Matches(Machine& machine, const Value& a, const Value& b) {
    if (IsText(a) && machine.Equal(a, b)) return true;
    const std::optional<double> left = AsNumber(machine.code(), a, b);
    const std::optional<double> right = left ? AsNumber(machine.code(), b, a) : std::nullopt;
    return right && NearlyEqual(*left, *right);
  }

  // Version 3's rule. A bool is what a client wrote, so it matches any spelling of itself.
  static bool MatchesAsText(Machine& machine, const Value& a, const Value& b) {
    if (a.kind() == Value::Kind::kBool) return Matches(machine, a, b);
    const std::optional<Value> left = Convert(a, PortType::kText);
    const std::optional<Value> right = Convert(b, PortType::kText);
    return left && right && machine.Equal(*left, *right);
  }

  template <auto kMatches>
  static Step Tick(Machine& machine, const Node& node) {
    const std::optional<Value> variable = machine.ReadOptionalPort(node, 0);
    if (!variable) return kStop;
    uint32_t chosen = 0;
    for (; chosen + 1 < node.child_count; ++chosen) {
      const std::optional<Value> option = machine.ReadOptionalPort(node, chosen + 1);
      if (!option) return kStop;
      if (kMatches(machine, *variable, *option)) break;
    }
    if (const uint32_t before = machine.progress(node).position; before != chosen) {
      machine.Reset(node.child(before), node);
      machine.Edit(node).position = chosen;
    }
    return Enter(node.child(chosen));
  }

  template <auto kMatches>
  static constexpr NodeKind Kind(std::string_view name, std::span<const PortSpec> ports,
                                 const NodeKind* in_v3) {
    const auto children = static_cast<uint32_t>(ports.size());
    return {.name = name,
            .min_children = children,
            .max_children = children,
            .ports = ports,
            .tick = Tick<kMatches>,
            .resume = PassResult,
            .stored = {.position = "child"},
            .in_v3 = in_v3};
  }
};

constexpr std::array kSwitchPorts = {Switch::Case("variable"), Switch::Case("case_1"),
                                     Switch::Case("case_2"),   Switch::Case("case_3"),
                                     Switch::Case("case_4"),   Switch::Case("case_5"),
                                     Switch::Case("case_6")};

constexpr std::array<std::string_view, 5> kSwitchNames = {"Switch2", "Switch3", "Switch4",
                                                          "Switch5", "Switch6"};

template <size_t kCases>
constexpr NodeKind kSwitchV3 = Switch::Kind<Switch::MatchesAsText>(
    kSwitchNames[kCases - 2], std::span(kSwitchPorts).first(kCases + 1), nullptr);
template <size_t kCases>
constexpr NodeKind kSwitch = Switch::Kind<Switch::Matches>(kSwitchV3<kCases>.name,
                                                           kSwitchV3<kCases>.ports,
                                                           &kSwitchV3<kCases>);

constexpr std::array kBranchKinds = {IfThenElse::kKind, WhileDoElse::kKind, kSwitch<2>, kSwitch<3>,
                                     kSwitch<4>,        kSwitch<5>,         kSwitch<6>};

}  // namespace

std::span<const NodeKind> BranchKinds() { return kBranchKinds; }

}  // namespace grove::engine::internal
