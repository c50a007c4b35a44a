// Nav2's nodes that decide by goals, paths and the robot's motion when their child runs. In those
// that ask the robot, child 0 is the leaf that does so.

#include <algorithm>
#include <array>

#include "grove/engine/internal/machine.h"
#include "grove/engine/internal/text.h"
#include "grove/engine/nodes/nav2_geometry.h"

namespace grove::engine::internal {
namespace {

constexpr PortSpec OptionalPort(std::string_view name, PortType type = PortType::kAny) {
  return {name, type, PortSpec::kOptional};
}

constexpr NodeKind Nav2Decorator(NodeKind kind) {
  kind.from_nav2 = true;
  return Decorator(ReplacingGate(kind));
}

// Of a kKept or kAnswer port. Null until it is written.
const Value& OwnValue(const Machine& machine, const Node& node, size_t port) {
  return machine.board()[node.slots[node.ports[port].key]].value;
}

bool IsNull(const Value& value) { return value.kind() == Value::Kind::kNull; }

// Whether `value` is not what the port kept, which it then keeps.
bool KeepIfChanged(Machine& machine, const Node& node, size_t port, const Value& value) {
  if (machine.Equal(OwnValue(machine, node, port), value)) return false;
  machine.WritePort(node, port, value);
  return true;
}

// Ports 0 and 1 are the goal and the goals, and 2 and 3 keep them. Nothing if the traversal must
// stop.
std::optional<bool> GoalChanged(Machine& machine, const Node& node) {
  const std::optional<Value> goal = machine.ReadOptionalPort(node, 0);
  const std::optional<Value> goals = goal ? machine.ReadOptionalPort(node, 1) : std::nullopt;
  if (!goals) return std::nullopt;
  const bool changed = KeepIfChanged(machine, node, 2, *goal);
  return KeepIfChanged(machine, node, 3, *goals) || changed;
}

// `flag` is set while the child has ended for the goal as it stands.
struct GoalUpdatedController {
  static constexpr std::array kPorts = {
      PortSpec{"goal", PortType::kAny, "{goal}"}, PortSpec{"goals", PortType::kAny, "{goals}"},
      OptionalPort("last_goal", PortType::kKept), OptionalPort("last_goals", PortType::kKept)};

  static Step Tick(Machine& machine, const Node& node) {
    const std::optional<bool> changed = GoalChanged(machine, node);
    if (!changed) return kStop;
    if (*changed) machine.Edit(node).flag = false;
    return machine.progress(node).flag ? Return(kRunning) : Enter(node.first_child());
  }

  static Step Resume(Machine& machine, const Node& node, const Node& /*child*/, NodeStatus status) {
    machine.Edit(node).flag = true;
    return Return(status);
  }

  static constexpr NodeKind kKind = Nav2Decorator({.name = "GoalUpdatedController",
                                                   .ports = kPorts,
                                                   .tick = Tick,
                                                   .resume = Resume,
                                                   .memory = Memory::kUntilReset,
                                                   .stored = {.flag = "served"},
                                                   .revisit = Revisit::kAlways});
};

// The timer runs for one period, and `flag` is set while the child is owed a run.
struct SpeedController {
  enum : uint8_t { kMinRate = 4, kMaxRate, kMinSpeed, kMaxSpeed, kSpeed };
  static constexpr std::array kPorts = {GoalUpdatedController::kPorts[0],
                                        GoalUpdatedController::kPorts[1],
                                        GoalUpdatedController::kPorts[2],
                                        GoalUpdatedController::kPorts[3],
                                        PortSpec{"min_rate", PortType::kNumber, "0.1"},
                                        PortSpec{"max_rate", PortType::kNumber, "1"},
                                        PortSpec{"min_speed", PortType::kNumber, "0"},
                                        PortSpec{"max_speed", PortType::kNumber, "0.5"},
                                        OptionalPort("speed", PortType::kAnswer),
                                        OptionalPort("filter_duration")};
  using Limits = std::array<double, 4>;

  static std::optional<Limits> ReadLimits(Machine& machine, const Node& node) {
    Limits limits{};
    for (size_t i = 0; i < limits.size(); ++i) {
      const std::optional<double> limit = machine.ReadNumber(node, kMinRate + i);
      if (!limit) return std::nullopt;
      limits[i] = *limit;
    }
    if (limits[0] > 0 && limits[1] > 0) return limits;
    machine.Fail(node, "min_rate and max_rate must be above 0");
    return std::nullopt;
  }

  // With no speed to go by, the period is the shortest.
  static void StartPeriod(Machine& machine, const Node& node, const Limits& limits,
                          const Value& speed) {
    const auto [min_rate, max_rate, min_speed, max_speed] = limits;
    double rate = max_rate;
    if (IsNumeric(speed)) {
      const double share = (std::abs(speed.number()) - min_speed) / (max_speed - min_speed);
      rate = std::fmax(std::fmin(min_rate + share * (max_rate - min_rate), max_rate), min_rate);
    }
    machine.StartTimer(node, 1 / rate);
    machine.Edit(node).flag = true;
  }

  static Step Tick(Machine& machine, const Node& node) {
    const std::optional<Limits> limits = ReadLimits(machine, node);
    const std::optional<bool> changed = limits ? GoalChanged(machine, node) : std::nullopt;
    if (!changed) return kStop;
    const Progress& progress = machine.progress(node);
    if (*changed || progress.timer == Timer::kNone) StartPeriod(machine, node, *limits, {});
    if (progress.timer == Timer::kFired || machine.running(node.child(0)))
      return Enter(node.child(0));
    return progress.flag ? Enter(node.child(1)) : Return(kRunning);
  }

  static Step Resume(Machine& machine, const Node& node, const Node& child, NodeStatus status) {
    if (child.ordinal == 1 || status == kFailure) {
      machine.Edit(node).flag = false;
      return Return(status);
    }
    const Value& speed = OwnValue(machine, node, kSpeed);
    if (!IsNull(speed) && !IsNumeric(speed)) {
      return machine.Fail(node,
                          Cat("the robot's speed must be a number, but is ", Describe(speed)));
    }
    const std::optional<Limits> limits = ReadLimits(machine, node);
    if (!limits) return kStop;
    StartPeriod(machine, node, *limits, speed);
    return Enter(node.child(1));
  }

  static constexpr NodeKind kKind = Nav2Decorator({.name = "SpeedController",
                                                   .ports = kPorts,
                                                   .tick = Tick,
                                                   .resume = Resume,
                                                   .memory = Memory::kUntilReset,
                                                   .stored = {.flag = "owed"},
                                                   .revisit = Revisit::kAlways,
                                                   .has_timer = true,
                                                   .asks = "SpeedController"});
};

// `position` is the current child and `count` the phase.
struct DistanceController {
  enum Phase : uint8_t { kNew, kMeasuring, kChildSucceeded };
  enum : uint8_t { kDistance, kPose, kStart };
  static constexpr std::array kPorts = {
      PortSpec{"distance", PortType::kNumber, "1"}, OptionalPort("pose", PortType::kAnswer),
      OptionalPort("start_pose", PortType::kKept), OptionalPort("global_frame"),
      OptionalPort("robot_base_frame")};

  static Step Tick(Machine& machine, const Node& node) {
    return Enter(node.child(machine.progress(node).position == 0 ? 0 : 1));
  }

  static Step Measure(Machine& machine, const Node& node) {
    const std::optional<double> distance = machine.ReadNumber(node, kDistance);
    if (!distance) return kStop;
    const Value& pose = OwnValue(machine, node, kPose);
    if (!IsNull(pose) && !PlanarDistance(pose, pose)) {
      return machine.Fail(node,
                          Cat("the robot's pose must have an x and a y, but is ", Describe(pose)));
    }
    const uint32_t phase = std::exchange(machine.Edit(node).count, kMeasuring);
    if (phase != kMeasuring) KeepIfChanged(machine, node, kStart, pose);
    if (phase == kChildSucceeded) return Return(kSuccess);
    // A robot that gives no pose has said by its SUCCESS that it has gone far enough.
    const double travelled =
        PlanarDistance(OwnValue(machine, node, kStart), pose).value_or(*distance);
    if (phase == kMeasuring && travelled < *distance) return Return(kRunning);
    machine.Edit(node).position = 1;
    return Enter(node.child(1));
  }

  static Step Resume(Machine& machine, const Node& node, const Node& child, NodeStatus status) {
    if (child.ordinal == 0 && status == kSuccess) return Measure(machine, node);
    Progress& progress = machine.Edit(node);
    progress.position = 0;
    if (progress.count == kChildSucceeded) progress.count = kMeasuring;
    if (status != kSuccess || IsNull(OwnValue(machine, node, kPose))) return Return(status);
    progress.count = kChildSucceeded;
    return Enter(node.child(0));
  }

  static constexpr NodeKind kKind =
      Nav2Decorator({.name = "DistanceController",
                     .ports = kPorts,
                     .tick = Tick,
                     .resume = Resume,
                     .memory = Memory::kUntilReset,
                     .stored = {.position = "child", .count = "phase"},
                     .revisit = Revisit::kAlways,
                     .asks = "DistanceController"});
};

struct GoalUpdater {
  enum : uint8_t { kInput = 0, kOutput = 2, kReceived = 4 };  // Each for the goal, then the goals.
  static constexpr std::array kPorts = {OptionalPort("input_goal"),
                                        OptionalPort("input_goals"),
                                        OptionalPort("output_goal", PortType::kOutput),
                                        OptionalPort("output_goals", PortType::kOutput),
                                        OptionalPort("output_goal", PortType::kAnswer),
                                        OptionalPort("output_goals", PortType::kAnswer)};

  static bool Supersedes(const Value& received, const Value& input) {
    if (IsNull(received) || HasNoGoals(received)) return false;
    const auto stamp = StampOf(received);
    return !stamp || (*stamp != std::pair(0.0, 0.0) && stamp >= StampOf(input));
  }

  // A leaf that is served as a long action would keep the child from its ticks.
  static Step Tick(Machine& machine, const Node& node) {
    const bool slow = machine.leaf_kind(node.child(0).leaf) == LeafKind::kAction;
    return Enter(node.child(slow && machine.running(node.child(1)) ? 1 : 0));
  }

  static Step Resume(Machine& machine, const Node& node, const Node& child, NodeStatus status) {
    if (child.ordinal == 1) return Return(status);
    for (size_t i = 0; i < 2; ++i) {
      const std::optional<Value> input = machine.ReadOptionalPort(node, kInput + i);
      if (!input) return kStop;
      const Value& received = OwnValue(machine, node, kReceived + i);
      const Value& goal = status == kSuccess && Supersedes(received, *input) ? received : *input;
      if (!IsNull(goal)) machine.WritePort(node, kOutput + i, goal);
    }
    return Enter(node.child(1));
  }

  static constexpr NodeKind kKind = Nav2Decorator({.name = "GoalUpdater",
                                                   .ports = kPorts,
                                                   .tick = Tick,
                                                   .resume = Resume,
                                                   .asks = "GoalUpdater"});
};

struct PathLongerOnApproach {
  enum : uint8_t { kPath, kProximity, kFactor, kOldPath };
  static constexpr std::array kPorts = {
      OptionalPort("path"), PortSpec{"prox_len", PortType::kNumber, "3"},
      PortSpec{"length_factor", PortType::kNumber, "2"}, OptionalPort("old_path", PortType::kKept)};

  static Step NoPath(Machine& machine, const Node& node, const Value& path) {
    return machine.Fail(
        node, Cat("path must have poses, each with an x and a y, but is ", Describe(path)));
  }

  static Step Tick(Machine& machine, const Node& node) {
    const std::optional<Value> path = machine.ReadOptionalPort(node, kPath);
    const std::optional<double> near = path ? machine.ReadNumber(node, kProximity) : std::nullopt;
    const std::optional<double> factor = near ? machine.ReadNumber(node, kFactor) : std::nullopt;
    if (!factor) return kStop;
    if (IsNull(*path)) return Return(kSuccess);
    const Value::Items* poses = PosesOf(*path);
    if (poses == nullptr) return NoPath(machine, node, *path);
    const Value::Items* old = PosesOf(OwnValue(machine, node, kOldPath));
    if (old != nullptr && !old->empty() && !poses->empty() && old->size() != poses->size() &&
        machine.Equal(Unstamped(old->back()), Unstamped(poses->back()))) {
      machine.CountWork(4 * (old->size() + poses->size()));
      const std::optional<double> before = PathLength(*old);
      const std::optional<double> after = PathLength(*poses);
      if (!before || !after) return NoPath(machine, node, *path);
      if (*before<*near&& * after> * factor * *before) return Enter(node.first_child());
    }
    machine.WritePort(node, kOldPath, *path);
    return Return(kSuccess);
  }

  static Step Resume(Machine& machine, const Node& node, const Node& /*child*/, NodeStatus status) {
    const Port& port = node.ports[kPath];
    if (Ended(status) && port.key != kNoKey) {
      machine.WritePort(node, kOldPath, machine.board()[node.slots[port.key]].value);
    }
    return Return(status);
  }

  static constexpr NodeKind kKind = Nav2Decorator(
      {.name = "PathLongerOnApproach", .ports = kPorts, .tick = Tick, .resume = Resume});
};

// `count` is the phase, and each phase has the child after that number.
struct PauseResumeController {
  enum Phase : uint8_t { kResumed, kPaused, kPausing, kResuming };
  static constexpr std::array kPorts = {OptionalPort("pause_service_name"),
                                        OptionalPort("resume_service_name")};

  static Step FinishPhase(Machine& machine, const Node& node) {
    const uint32_t phase = machine.progress(node).count;
    if (phase != kPaused) machine.Edit(node).count = phase == kPausing ? kPaused : kResumed;
    return Return(kRunning);
  }

  static Step Resume(Machine& machine, const Node& node, const Node& child, NodeStatus status) {
    uint32_t phase = machine.progress(node).count;
    if (child.ordinal > 0) {
      if (status == kFailure) return Return(kFailure);
      return phase == kResumed ? Return(kSuccess) : FinishPhase(machine, node);
    }
    const bool pause = status == kSuccess;
    if (pause ? phase == kResumed || phase == kResuming : phase == kPaused) {
      machine.ResetChildren(node, child);
      phase = machine.Edit(node).count = pause ? kPausing : kResuming;
    }
    return phase < node.child_count - 1 ? Enter(node.child(phase + 1)) : FinishPhase(machine, node);
  }

  static constexpr NodeKind kKind = {.name = "PauseResumeController",
                                     .min_children = 1,
                                     .max_children = 4,
                                     .ports = kPorts,
                                     .tick = EnterFirstChild,
                                     .resume = Resume,
                                     .stored = {.count = "phase"},
                                     .keeps_results = true,
                                     .asks = "IsPauseRequested",
                                     .replaces_gate = true,
                                     .from_nav2 = true};
};

constexpr std::array kNav2ControllerKinds = {
    DistanceController::kKind,   GoalUpdatedController::kKind, GoalUpdater::kKind,
    PathLongerOnApproach::kKind, PauseResumeController::kKind, SpeedController::kKind};

}  // namespace

std::span<const NodeKind> Nav2ControllerKinds() { return kNav2ControllerKinds; }

}  // namespace grove::engine::internal
