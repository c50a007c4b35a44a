// Nodes that give a fixed result, change their child's, or decide whether it runs.

#include <array>

#include "grove/engine/internal/machine.h"

namespace grove::engine::internal {
namespace {

template <NodeStatus kStatus>
Step Always(Machine& /*machine*/, const Node& /*node*/) {
  return Return(kStatus);
}

Step Invert(Machine& /*machine*/, const Node& /*node*/, const Node& /*child*/, NodeStatus status) {
  if (status == kSkipped) return Return(kSkipped);
  return Return(status == kSuccess ? kFailure : kSuccess);
}

template <NodeStatus kStatus>
Step Force(Machine& /*machine*/, const Node& /*node*/, const Node& /*child*/, NodeStatus status) {
  return Return(status == kSkipped ? kSkipped : kStatus);
}

constexpr NodeKind Transparent(std::string_view name, decltype(NodeKind::resume) resume) {
  return Decorator(
      {.name = name, .tick = EnterFirstChild, .resume = resume, .children_always_run = 1});
}

// `position` is 0 until the child has ended, then one of the two results.
struct RunOnce {
  static constexpr uint32_t kSucceeded = 1;
  static constexpr uint32_t kFailed = 2;
  static constexpr std::array kPorts = {PortSpec{"then_skip", PortType::kBool, "true", true}};

  static Step Tick(Machine& machine, const Node& node) {
    const uint32_t result = machine.progress(node).position;
    if (result == 0) return Enter(node.first_child());
    const std::optional<double> skip = machine.ReadNumber(node, 0);
    if (!skip) return kStop;
    if (*skip != 0) return Return(kSkipped);
    return Return(result == kSucceeded ? kSuccess : kFailure);
  }

  static Step Resume(Machine& machine, const Node& node, const Node& /*child*/, NodeStatus status) {
    if (Ended(status)) machine.Edit(node).position = status == kSuccess ? kSucceeded : kFailed;
    return Return(status);
  }

  static constexpr NodeKind kKind = Decorator({.name = "RunOnce",
                                               .ports = kPorts,
                                               .tick = Tick,
                                               .resume = Resume,
                                               .memory = Memory::kLasting,
                                               .stored = {.position = "result"},
                                               .since_v4 = true});
};

struct Precondition {
  static constexpr std::array kPorts = {PortSpec{"if", PortType::kScript},
                                        PortSpec{"else", PortType::kStatus, "FAILURE", true}};

  static Step Tick(Machine& machine, const Node& node) {
    if (machine.running(node.first_child())) return Enter(node.first_child());
    const std::optional<bool> holds = machine.Test(node, *node.ports[0].script, "if");
    if (!holds) return kStop;
    return *holds ? Enter(node.first_child()) : machine.ReturnPort(node, 1);
  }

  static constexpr NodeKind kKind = Decorator({.name = "Precondition",
                                               .ports = kPorts,
                                               .tick = Tick,
                                               .resume = PassResult,
                                               .since_v4 = true});
};

// Version 3's guard. Unlike Precondition it looks on every tick, and halts a running child.
template <PortType kType>
struct BlackboardCheck {
  static constexpr std::array kPorts = {
      PortSpec{"value_A", PortType::kAny, PortSpec::kOptional},
      PortSpec{"value_B", PortType::kAny, PortSpec::kOptional},
      PortSpec{"return_on_mismatch", PortType::kStatus, "FAILURE", true}};

  static bool Same(Machine& machine, const std::optional<Value>& a, const std::optional<Value>& b) {
    if (!a || !b) return false;
    return kType == PortType::kText ? machine.Equal(*a, *b) : NearlyEqual(a->number(), b->number());
  }

  static Step Tick(Machine& machine, const Node& node) {
    const std::optional<Value> a = machine.ReadOptionalPort(node, 0);
    const std::optional<Value> b = a ? machine.ReadOptionalPort(node, 1) : std::nullopt;
    if (!b) return kStop;
    if (Same(machine, machine.ConvertCounted(*a, kType), machine.ConvertCounted(*b, kType))) {
      return Enter(node.first_child());
    }
    machine.ResetChildren(node, node);
    return machine.ReturnPort(node, 2);
  }

  static constexpr NodeKind Kind(std::string_view name) {
    return FromVersion3(
        Decorator({.name = name, .ports = kPorts, .tick = Tick, .resume = PassResult}));
  }
};

constexpr std::array kDecoratorKinds = {
    NodeKind{.name = "AlwaysSuccess", .tick = Always<kSuccess>},
    NodeKind{.name = "AlwaysFailure", .tick = Always<kFailure>},
    Transparent("Inverter", Invert),
    Transparent("ForceSuccess", Force<kSuccess>),
    Transparent("ForceFailure", Force<kFailure>),
    Transparent("SubTree", PassResult),
    RunOnce::kKind,
    Precondition::kKind,
    BlackboardCheck<PortType::kInteger>::Kind("BlackboardCheckInt"),
    BlackboardCheck<PortType::kNumber>::Kind("BlackboardCheckDouble"),
    BlackboardCheck<PortType::kText>::Kind("BlackboardCheckString"),
    BlackboardCheck<PortType::kBool>::Kind("BlackboardCheckBool"),
};

}  // namespace

std::span<const NodeKind> DecoratorKinds() { return kDecoratorKinds; }

}  // namespace grove::engine::internal
