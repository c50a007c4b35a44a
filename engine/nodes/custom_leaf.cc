// A leaf that a key or an executor serves. Its `flag` is set while an answer awaits a tick. Its
// `count` is 1 once it has answered RUNNING as a prompt action.

#include <cmath>

#include "grove/engine/internal/machine.h"
#include "grove/engine/internal/text.h"

namespace grove::engine::internal {
namespace {

// False, with the traversal stopped, if a bound input has expired.
bool InputsAreKnown(Machine& machine, const Node& node) {
  machine.CountWorkTowardsYielding(node.definition->ports.size());
  for (const Port& port : node.definition->ports) {
    if (port.reads_key() && machine.board().Read(node.slots[port.key]).expired) {
      machine.Missing(node, node.slots[port.key]);
      return false;
    }
  }
  return true;
}

// The host copies every byte of the inputs that it sends.
void CountInputs(Machine& machine, const Node& node) {
  size_t work = 0;
  for (const Port& port : node.definition->ports) {
    work +=
        ReadingWork(port.reads_key() ? machine.board()[node.slots[port.key]].value : port.literal);
  }
  machine.CountWorkTowardsYielding(work);
}

Step Apply(Machine& machine, const Node& node, const Answer& answer) {
  machine.CountWorkTowardsYielding(answer.outputs.size() * node.definition->ports.size());
  for (const auto& [port, value] : answer.outputs) {
    if (value.kind() == Value::Kind::kNumber && !std::isfinite(value.number())) {
      return machine.Fail(node, Cat("the output ", Quote(port), " is not a finite number"));
    }
  }
  for (const auto& [port, value] : answer.outputs) {
    if (const SlotId slot = node.BoundSlot(port); slot != kNoSlot) machine.Write(node, slot, value);
  }
  if (answer.status == kRunning && machine.leaf_kind(node.leaf) == LeafKind::kPrompt) {
    machine.Edit(node).count = 1;
    return Return(kRunning);
  }
  return Return(answer.status == kSuccess ? kSuccess : kFailure);
}

Step TickCondition(Machine& machine, const Node& node) {
  const Slot& slot = machine.board().Read(node.own_key);
  if (!slot.fresh) return machine.Missing(node, node.own_key);
  if (const std::optional<Value> truth = Convert(slot.value, PortType::kBool)) {
    return Return(truth->boolean() ? kSuccess : kFailure);
  }
  return machine.Fail(node, Cat("the key ", Quote(node.definition->type),
                                " must be true or false, but holds ", Describe(slot.value)));
}

// The first use of a leaf: an offer decides its kind, or else a key of its name.
Step Bind(Machine& machine, const Node& node, LeafKind offered) {
  const Declared declared = machine.code().leaves[node.leaf].declared;
  if (offered == LeafKind::kUnbound && declared == Declared::kAction) {
    return machine.Stop({Unknown::Kind::kNoExecutor, node.id});
  }
  const Slot& slot = machine.board().Read(node.own_key);
  if (offered == LeafKind::kCondition || slot.has_value || slot.expired) {
    machine.BindLeaf(node.leaf, LeafKind::kCondition);
    return TickCondition(machine, node);
  }
  if (declared == Declared::kCondition) return machine.Missing(node, node.own_key);
  return machine.Stop({Unknown::Kind::kNoExecutor, node.id, node.own_key});
}

Step Start(Machine& machine, const Node& node) {
  LeafKind kind = machine.leaf_kind(node.leaf);
  const LeafKind offered = machine.halting()
                               ? machine.host().OfferedWhileHalting(node.id, node.leaf)
                               : machine.host().Offered(node.leaf);
  if (kind == LeafKind::kUnbound) {
    if (offered == LeafKind::kUnbound || offered == LeafKind::kCondition) {
      return Bind(machine, node, offered);
    }
    machine.BindLeaf(node.leaf, kind = offered);
  }
  const NodeStatus status = machine.progress(node).status;
  if (machine.IsLong(node) && Ended(status)) return Return(status);
  if (offered != kind) return machine.Stop({Unknown::Kind::kNoExecutor, node.id});
  if (!InputsAreKnown(machine, node)) return kStop;

  machine.NoteCall(node, kind);
  CountInputs(machine, node);
  if (kind == LeafKind::kAction) {
    machine.host().Begin(node.id);
    return Return(kRunning);
  }
  if (const std::optional<Answer> answer = machine.host().Ask(node.id, kind, !machine.halting())) {
    return Apply(machine, node, *answer);
  }
  if (kind != LeafKind::kQuery && !machine.halting()) machine.Edit(node).status = kRunning;
  return machine.Wait(node);
}

[[gnu::noinline]] Step TickSlowly(Machine& machine, const Node& node) {
  const LeafKind kind = machine.leaf_kind(node.leaf);
  const Progress& progress = machine.progress(node);
  if (kind == LeafKind::kCondition) return TickCondition(machine, node);
  if (progress.flag) {
    const Answer answer = machine.TakeAnswer(node);
    if (kind != LeafKind::kQuery && !machine.IsLong(node)) machine.Edit(node).status = kIdle;
    return Apply(machine, node, answer);
  }
  if (progress.status == kRunning) {
    if (!InputsAreKnown(machine, node)) return kStop;
    return machine.IsLong(node) ? Return(kRunning) : machine.Wait(node);
  }
  if (machine.IsLong(node) && Ended(progress.status)) return Return(progress.status);
  return Start(machine, node);
}

Step TickLeaf(Machine& machine, const Node& node) {
  if (const NodeStatus verdict = machine.board()[node.own_key].verdict; verdict != kIdle) {
    machine.board().Read(node.own_key);
    return Return(verdict);
  }
  return machine.KeepsRunning(node) ? Return(kRunning) : TickSlowly(machine, node);
}

void HaltLeaf(Machine& machine, const Node& node) {
  if (machine.progress(node).flag) machine.TakeAnswer(node);
  machine.NoteCall(node, LeafKind::kAction);
  machine.host().Drop(node.id, machine.drop_cause());
}

constexpr NodeKind kCustomLeaf = {
    .name = "a custom leaf", .tick = TickLeaf, .halt = HaltLeaf, .stored = {.count = "answered"}};

}  // namespace

const NodeKind& CustomLeafKind() { return kCustomLeaf; }

}  // namespace grove::engine::internal
