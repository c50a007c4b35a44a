// Decorators that run their child more than once.

#include <array>

#include "grove/engine/internal/machine.h"

namespace grove::engine::internal {
namespace {

constexpr int32_t kNoLimit = -1;
constexpr std::array kRepeatPorts = {PortSpec{"num_cycles", PortType::kInteger}};
constexpr std::array kRetryPorts = {PortSpec{"num_attempts", PortType::kInteger}};

// Repeat and RetryUntilSuccessful. `count` is how often the child has returned `kAgain`.
template <NodeStatus kAgain, bool kYields>
struct Counted {
  static bool ReadLimit(Machine& machine, const Node& node) {
    const std::optional<double> limit = machine.ReadNumber(node, 0);
    if (limit) machine.scratch(node).limit = static_cast<int32_t>(*limit);
    return limit.has_value();
  }

  static bool Done(Machine& machine, const Node& node) {
    const int64_t limit = machine.scratch(node).limit;
    return limit != kNoLimit && machine.progress(node).count >= limit;
  }

  static Step Tick(Machine& machine, const Node& node) {
    if (!ReadLimit(machine, node)) return kStop;
    return Done(machine, node) ? Return(kAgain) : machine.EnterNotingIfFresh(node.first_child());
  }

  static Step Resume(Machine& machine, const Node& node, const Node& child, NodeStatus status) {
    if (status != kAgain) return Return(status);
    // A loop that can never have a limit does not count, so that its ticks can be steady.
    const bool endless = machine.scratch(node).limit == kNoLimit;
    if (!endless || node.ports[0].key != kNoKey) ++machine.Edit(node).count;
    if (kAgain == kFailure && !ReadLimit(machine, node)) return kStop;
    if (Done(machine, node)) return Return(kAgain);
    // Version 3 would spin here for ever, with no look at the guards above.
    const bool yields = (kYields || endless) && machine.child_was_fresh(node);
    return yields || machine.must_yield() ? machine.Yield() : machine.EnterNotingIfFresh(child);
  }

  static constexpr NodeKind Kind(std::string_view name, const NodeKind* in_v3 = nullptr) {
    return Decorator({.name = name,
                      .ports = kAgain == kSuccess ? kRepeatPorts : kRetryPorts,
                      .tick = Tick,
                      .resume = Resume,
                      .stored = {.count = "rounds"},
                      .revisit = Revisit::kAlways,
                      .children_always_run = 1,
                      .in_v3 = in_v3});
  }
};

Step KeepRunning(Machine& /*machine*/, const Node& /*node*/, const Node& /*child*/,
                 NodeStatus status) {
  return Return(status == kFailure ? kFailure : kRunning);
}

// `position` counts the items taken, and `flag` is set until the child is done with the last.
template <PortType kQueue>
struct Loop {
  static constexpr std::array kPorts = {PortSpec{"queue", kQueue, PortSpec::kRequired, true},
                                        PortSpec{"value", PortType::kOutput, PortSpec::kOptional},
                                        PortSpec{"if_empty", PortType::kStatus, "SUCCESS", true}};

  // Null if the traversal must stop.
  static const Value* Queue(Machine& machine, const Node& node) {
    if (node.ports[0].key == kNoKey) return &node.ports[0].literal;
    if (const Value* copy = machine.StoredValue(node)) return copy;
    std::optional<Value> queue = machine.ReadPort(node, 0);
    if (!queue) return nullptr;
    machine.StoreValue(node, *std::move(queue));
    return machine.StoredValue(node);
  }

  static Step Tick(Machine& machine, const Node& node) {
    if (machine.progress(node).flag) return Enter(node.first_child());
    const Value* queue = Queue(machine, node);
    if (queue == nullptr) return kStop;
    if (machine.progress(node).position >= queue->items().size())
      return machine.ReturnPort(node, 2);
    Progress& progress = machine.Edit(node);
    const Value& item = queue->items()[progress.position++];
    progress.flag = true;
    machine.WritePort(node, 1, item);
    return Enter(node.first_child());
  }

  static Step Resume(Machine& machine, const Node& node, const Node& child, NodeStatus status) {
    machine.Edit(node).flag = false;
    return KeepRunning(machine, node, child, status);
  }

  // It copies its queue when it starts from IDLE, and so has none left if ticked again before.
  static constexpr NodeKind Kind(std::string_view name) {
    return Decorator({.name = name,
                      .ports = kPorts,
                      .tick = Tick,
                      .resume = Resume,
                      .memory = Memory::kUntilReset,
                      .stored = {.position = "taken", .flag = "busy", .value = "queue"},
                      .revisit = Revisit::kAlways,
                      .since_v4 = true});
  }
};

// A Sequence or a Fallback of a list's items. `position` counts the items taken and `count` those
// skipped, and `flag` is set until the child is done with the last.
template <NodeStatus kGoOn>
struct ForEach {
  static constexpr std::array kPorts = {
      PortSpec{"vector_in", PortType::kList, PortSpec::kRequired, true},
      PortSpec{"out", PortType::kOutput, PortSpec::kOptional},
      PortSpec{"index", PortType::kOutput, PortSpec::kOptional}};

  static Step Tick(Machine& machine, const Node& node) {
    if (machine.progress(node).flag) return Enter(node.first_child());
    const Value* list = Loop<PortType::kList>::Queue(machine, node);
    if (list == nullptr) return kStop;
    Progress& progress = machine.Edit(node);
    const uint32_t index = progress.position;
    if (index >= list->items().size())
      return Return(index > 0 && progress.count == index ? kSkipped : kGoOn);
    if (index > 0 && machine.must_yield()) return machine.Yield();
    ++progress.position;
    progress.flag = true;
    machine.WritePort(node, 1, list->items()[index]);
    machine.WritePort(node, 2, Value::Number(index));
    return Enter(node.first_child());
  }

  static Step Resume(Machine& machine, const Node& node, const Node& /*child*/, NodeStatus status) {
    if (status != kGoOn && status != kSkipped) return Return(status);
    Progress& progress = machine.Edit(node);
    if (status == kSkipped) ++progress.count;
    progress.flag = false;
    return Tick(machine, node);
  }

  static constexpr NodeKind Kind(std::string_view name) {
    return Decorator(
        {.name = name,
         .ports = kPorts,
         .tick = Tick,
         .resume = Resume,
         .stored = {.position = "taken", .count = "skipped", .flag = "busy", .value = "list"},
         .replaces_gate = true});
  }
};

constexpr NodeKind kRepeatV3 = Counted<kSuccess, false>::Kind("Repeat");
constexpr NodeKind kRetryV3 = Counted<kFailure, false>::Kind("RetryUntilSuccessful");
constexpr NodeKind kRetry = Counted<kFailure, true>::Kind("RetryUntilSuccessful", &kRetryV3);

constexpr std::array kLoopKinds = {
    Counted<kSuccess, true>::Kind("Repeat", &kRepeatV3),
    kRetry,
    FromVersion3(Counted<kFailure, false>::Kind("RetryUntilSuccesful"), &kRetry),
    Decorator({.name = "KeepRunningUntilFailure",
               .tick = EnterFirstChild,
               .resume = KeepRunning,
               .revisit = Revisit::kAlways}),
    ForEach<kSuccess>::Kind("ForEach"),
    ForEach<kFailure>::Kind("ForEachUntilSuccess"),
    ReplacingGate(Counted<kSuccess, true>::Kind("RepeatUnlessFailureEachTick")),
    ReplacingGate(Counted<kSuccess, false>::Kind("RepeatUnlessFailureWithinTick")),
    Loop<PortType::kIntegerQueue>::Kind("LoopInt"),
    Loop<PortType::kNumberQueue>::Kind("LoopDouble"),
    Loop<PortType::kBoolQueue>::Kind("LoopBool"),
    Loop<PortType::kTextQueue>::Kind("LoopString"),
};

}  // namespace

std::span<const NodeKind> LoopKinds() { return kLoopKinds; }

}  // namespace grove::engine::internal
