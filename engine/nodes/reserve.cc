// Runs its child once the tree has a shared resource. `flag` is set from then on, and the stored
// value is the resource's name, as it was at the start.

#include <array>

#include "grove/engine/internal/machine.h"

namespace grove::engine::internal {
namespace {

struct Reserve {
  static constexpr std::array kPorts = {
      PortSpec{"resource", PortType::kText, PortSpec::kRequired, true},
      PortSpec{"keep", PortType::kBool, "false", true}};

  static Step Tick(Machine& machine, const Node& node) {
    if (machine.progress(node).flag) return Enter(node.first_child());
    const std::optional<Value> keep = machine.ReadPort(node, 1);
    if (!keep) return kStop;
    if (machine.StoredValue(node) == nullptr) {
      const std::optional<Value> name = machine.ReadPort(node, 0);
      if (!name) return kStop;
      machine.StoreValue(node, *name);
      machine.NoteCall(node, LeafKind::kAction);
    }
    const absl::StatusOr<bool> granted =
        machine.host().Reserve(node.id, machine.StoredValue(node)->text(), keep->boolean());
    if (!granted.ok()) return machine.Fail(node, std::string(granted.status().message()));
    if (!*granted) return Return(kRunning);
    machine.Edit(node).flag = true;
    machine.NoteCall(node, LeafKind::kAction);
    return Enter(node.first_child());
  }

  static Step Resume(Machine& machine, const Node& node, const Node& /*child*/, NodeStatus status) {
    machine.host().Leave(node.id, status != kFailure);
    return Return(status);
  }

  static void Halt(Machine& machine, const Node& node) { machine.host().Leave(node.id, false); }

  static constexpr NodeKind kKind =
      Decorator(ReplacingGate({.name = "Reserve",
                               .ports = kPorts,
                               .tick = Tick,
                               .resume = Resume,
                               .halt = Halt,
                               .stored = {.flag = "granted", .value = "resource"},
                               .children_always_run = 1}));
};

constexpr std::array kResourceKinds = {Reserve::kKind};

}  // namespace

std::span<const NodeKind> ResourceKinds() { return kResourceKinds; }

}  // namespace grove::engine::internal
