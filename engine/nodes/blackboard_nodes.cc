// Nodes that read, write or watch the blackboard.

#include <array>

#include "grove/engine/bounds.h"
#include "grove/engine/internal/machine.h"
#include "grove/engine/internal/text.h"
#include "grove/engine/script/interpreter.h"

namespace grove::engine::internal {
namespace {

constexpr std::array kScriptPorts = {PortSpec{"code", PortType::kScript}};

Step TickScript(Machine& machine, const Node& node) {
  return machine.Execute(node, *node.ports[0].script, "code") ? Return(kSuccess) : kStop;
}

Step TickScriptCondition(Machine& machine, const Node& node) {
  const std::optional<bool> holds = machine.Test(node, *node.ports[0].script, "code");
  return holds ? Return(*holds ? kSuccess : kFailure) : kStop;
}

// The slot that a kKeyName port names. It is kNoSlot if it does not exist and `create` is false,
// and nothing if the traversal must stop.
std::optional<SlotId> NamedSlot(Machine& machine, const Node& node, size_t index, bool create) {
  const Port& port = node.ports[index];
  if (port.named_key != kNoKey) return node.slots[port.named_key];
  const std::optional<Value> name = machine.ReadPort(node, index);
  if (!name) return std::nullopt;
  if (!IsKeyName(name->text())) {
    machine.Fail(node, Cat(port.name, " must name a key in 1 to ", kMaxNameBytes, " bytes, but is ",
                           Quote(name->text())));
    return std::nullopt;
  }
  machine.CountWork(node.scope == kNoNode ? 1 : kMaxSubTreeDepth);
  const Address address = machine.code().Locate(node.scope, name->text());
  const SlotId slot = create ? machine.FindOrAddKey(address) : machine.board().Find(address);
  if (slot != kNoSlot || !create) return slot;
  machine.Fail(node, Cat("the tree has already made up ", kMaxInventedKeys, " keys"));
  return std::nullopt;
}

struct SetBlackboard {
  static constexpr std::array kPorts = {PortSpec{"value"},
                                        PortSpec{"output_key", PortType::kKeyName}};

  template <bool kVersion3>
  static Step Tick(Machine& machine, const Node& node) {
    const std::optional<SlotId> slot = NamedSlot(machine, node, 1, true);
    const std::optional<Value> value = slot ? machine.ReadOptionalPort(node, 0) : std::nullopt;
    if (!value) return kStop;
    const KeyIndex source = node.ports[0].key;
    if (source != kNoKey && !machine.board()[node.slots[source]].has_value) {
      if (kVersion3) machine.Unset(node, *slot);  // It copies the lack of a value.
      return Return(kVersion3 ? kSuccess : kFailure);
    }

    const Slot& old = IsText(*value) ? machine.board().Read(*slot) : machine.board()[*slot];
    std::optional<Value> stored = IsText(*value) ? KeepKind(machine.code(), old, *value) : value;
    if (!stored) {
      return machine.Fail(node,
                          Cat("the key ", Quote(machine.board().info(*slot).address.key), " holds ",
                              Describe(old.value), ", and cannot take ", Describe(*value)));
    }
    machine.Write(node, *slot, *std::move(stored));
    return Return(kSuccess);
  }
};

struct UnsetBlackboard {
  static constexpr std::array kPorts = {PortSpec{"key", PortType::kKeyName}};

  static Step Tick(Machine& machine, const Node& node) {
    const std::optional<SlotId> slot = NamedSlot(machine, node, 0, false);
    if (!slot) return kStop;
    if (*slot != kNoSlot) machine.Unset(node, *slot);
    return Return(kSuccess);
  }
};

// `position` is the version of the entry that the node last saw. A decorator's `flag` is set from
// an update until the child has dealt with it.
struct Updated {
  static constexpr std::array kPorts = {
      PortSpec{"entry", PortType::kKey, PortSpec::kRequired, true}};

  // Nothing if the traversal must stop.
  static std::optional<bool> Look(Machine& machine, const Node& node) {
    const SlotId slot = node.slots[node.ports[0].key];
    const Slot& entry = machine.board().Read(slot);
    if (entry.expired) {
      machine.Missing(node, slot);
      return std::nullopt;
    }
    if (!entry.has_value || entry.version == machine.progress(node).position) return false;
    machine.Edit(node).position = entry.version;
    return true;
  }

  static Step TickLeaf(Machine& machine, const Node& node) {
    const std::optional<bool> updated = Look(machine, node);
    return updated ? Return(*updated ? kSuccess : kFailure) : kStop;
  }

  template <NodeStatus kOtherwise>
  static Step TickDecorator(Machine& machine, const Node& node) {
    if (!machine.progress(node).flag) {
      const std::optional<bool> updated = Look(machine, node);
      if (!updated) return kStop;
      if (!*updated) return Return(kOtherwise);
      machine.Edit(node).flag = true;
    }
    return Enter(node.first_child());
  }

  static constexpr NodeKind Kind(std::string_view name, decltype(NodeKind::tick) tick) {
    return {.name = name,
            .ports = kPorts,
            .tick = tick,
            .resume = PassResult,
            .memory = Memory::kLasting,
            .stored = {.flag = "busy"},
            .watches_key = true,
            .since_v4 = true};
  }
};

constexpr NodeKind kSetBlackboardV3 = {
    .name = "SetBlackboard", .ports = SetBlackboard::kPorts, .tick = SetBlackboard::Tick<true>};

constexpr std::array kBlackboardKinds = {
    NodeKind{.name = "Script", .ports = kScriptPorts, .tick = TickScript, .since_v4 = true},
    NodeKind{.name = "ScriptCondition",
             .ports = kScriptPorts,
             .tick = TickScriptCondition,
             .since_v4 = true},
    NodeKind{.name = "SetBlackboard",
             .ports = SetBlackboard::kPorts,
             .tick = SetBlackboard::Tick<false>,
             .in_v3 = &kSetBlackboardV3},
    NodeKind{.name = "UnsetBlackboard",
             .ports = UnsetBlackboard::kPorts,
             .tick = UnsetBlackboard::Tick,
             .since_v4 = true},
    Updated::Kind("WasEntryUpdated", Updated::TickLeaf),
    Decorator(Updated::Kind("SkipUnlessUpdated", Updated::TickDecorator<kSkipped>)),
    Decorator(Updated::Kind("WaitValueUpdate", Updated::TickDecorator<kRunning>)),
};

}  // namespace

std::span<const NodeKind> BlackboardKinds() { return kBlackboardKinds; }

}  // namespace grove::engine::internal
