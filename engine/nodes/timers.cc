// Nodes that measure time.

#include <array>

#include "grove/engine/internal/machine.h"

namespace grove::engine::internal {
namespace {

// Starts the timer from the first port, unless it has been started. False if the traversal stops.
bool EnsureStarted(Machine& machine, const Node& node) {
  if (machine.progress(node).timer != Timer::kNone) return true;
  const std::optional<double> milliseconds = machine.ReadNumber(node, 0);
  if (milliseconds) machine.StartTimer(node, *milliseconds / 1000);
  return milliseconds.has_value();
}

bool Fired(const Machine& machine, const Node& node) {
  return machine.progress(node).timer == Timer::kFired;
}

struct Sleep {
  static constexpr std::array kPorts = {
      PortSpec{"msec", PortType::kMilliseconds, PortSpec::kRequired, true}};

  static Step Tick(Machine& machine, const Node& node) {
    const NodeStatus status = machine.progress(node).status;
    if (Ended(status)) return Return(status);
    if (!EnsureStarted(machine, node)) return kStop;
    return Return(Fired(machine, node) ? kSuccess : kRunning);
  }

  static constexpr NodeKind kKind = {
      .name = "Sleep", .ports = kPorts, .tick = Tick, .has_timer = true, .since_v4 = true};
};

struct Delay {
  static constexpr std::array kPorts = {
      PortSpec{"delay_msec", PortType::kMilliseconds, PortSpec::kRequired, true}};

  static Step Tick(Machine& machine, const Node& node) {
    if (!EnsureStarted(machine, node)) return kStop;
    return Fired(machine, node) ? Enter(node.first_child()) : Return(kRunning);
  }

  static constexpr NodeKind kKind = Decorator({.name = "Delay",
                                               .ports = kPorts,
                                               .tick = Tick,
                                               .resume = PassResult,
                                               .has_timer = true,
                                               .children_always_run = 1});
};

// `flag` is set when it started with no limit.
struct Timeout {
  static Step Tick(Machine& machine, const Node& node) {
    const Progress& progress = machine.progress(node);
    if (progress.timer == Timer::kFired) return Return(kFailure);
    if (progress.timer == Timer::kNone && !progress.flag) {
      const std::optional<double> milliseconds = machine.ReadNumber(node, 0);
      if (!milliseconds) return kStop;
      if (*milliseconds == 0) {
        machine.Edit(node).flag = true;
      } else {
        machine.StartTimer(node, *milliseconds / 1000);
      }
    }
    return Enter(node.first_child());
  }

  static void Expire(Machine& machine, const Node& node) {
    machine.DropTick();
    machine.HaltAndReset(node.first_child(), DropCause::Kind::kTimeout, node);
  }

  static constexpr NodeKind kKind = Decorator({.name = "Timeout",
                                               .ports = Sleep::kPorts,
                                               .tick = Tick,
                                               .resume = PassResult,
                                               .expire = Expire,
                                               .stored = {.flag = "unlimited"},
                                               .has_timer = true,
                                               .children_always_run = 1});
};

// Nav2's. The timer runs until the child is next due, and `flag` is set while its first run is
// owed. The stored value is a bound rate, as it was at the start.
struct RateController {
  static constexpr std::array kPorts = {PortSpec{"hz", PortType::kNumber, "10", true}};

  static void Restart(Machine& machine, const Node& node) {
    const Value* stored = machine.StoredValue(node);
    const double hz = (stored == nullptr ? node.ports[0].literal : *stored).number();
    machine.StartTimer(node, hz == 0 ? HUGE_VAL : std::max(1 / hz, 0.0));
  }

  static Step Tick(Machine& machine, const Node& node) {
    if (machine.progress(node).timer == Timer::kNone) {
      const std::optional<Value> hz = machine.ReadPort(node, 0);
      if (!hz) return kStop;
      if (node.ports[0].key != kNoKey) machine.StoreValue(node, *hz);
      Restart(machine, node);
      machine.Edit(node).flag = true;
    }
    const bool due = machine.progress(node).flag || Fired(machine, node);
    return due || machine.running(node.first_child()) ? Enter(node.first_child())
                                                      : Return(kRunning);
  }

  static Step Resume(Machine& machine, const Node& node, const Node& /*child*/, NodeStatus status) {
    machine.Edit(node).flag = false;
    if (status == kSuccess) Restart(machine, node);
    return Return(status);
  }

  static constexpr NodeKind kKind = Decorator({.name = "RateController",
                                               .ports = kPorts,
                                               .tick = Tick,
                                               .resume = Resume,
                                               .memory = Memory::kUntilReset,
                                               .stored = {.flag = "owed", .value = "hz"},
                                               .revisit = Revisit::kAlways,
                                               .has_timer = true,
                                               .children_always_run = 1,
                                               .from_nav2 = true});
};

constexpr std::array kTimerKinds = {Sleep::kKind, Delay::kKind, Timeout::kKind,
                                    RateController::kKind};

}  // namespace

std::span<const NodeKind> TimerKinds() { return kTimerKinds; }

}  // namespace grove::engine::internal
