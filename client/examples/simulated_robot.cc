// A simulated robot for fetch.xml: grove-simulated-robot TREE_ID
//
// It feeds the tree's guards and serves its actions. On each trip someone steps into its path, and
// leaves only once the robot has stopped.

#include <algorithm>
#include <cstdio>
#include <iostream>
#include <mutex>
#include <string>
#include <thread>

#include "absl/strings/str_format.h"
#include "grove/client/grove.h"

namespace {

using grove::ActionContext;
using grove::Outcome;
using std::chrono::milliseconds;

constexpr milliseconds kStep(50);
constexpr milliseconds kSensorTtl(1000);
constexpr milliseconds kArmMove(600);
constexpr int kTripCm = 600;
constexpr int kObstacleAppearsCm = 200;
constexpr int kCmPerStep = 8;
constexpr int kStepsToStandAside = 30;

void Say(const std::string& line) {
  absl::PrintF("  robot       %s\n", line);
  std::fflush(stdout);
}

// The robot's body and its surroundings. Thread-safe.
class World {
 public:
  // Moves time on by kStep, and returns what the sensors then read.
  grove::Values Step() {
    const std::lock_guard lock(mutex_);
    battery_ = std::clamp(battery_ + (driving_ ? -0.05 : 0.05), 0.0, 100.0);
    if (driving_) {
      const bool before_obstacle = position_cm_ < kObstacleAppearsCm;
      position_cm_ = std::min(position_cm_ + kCmPerStep, kTripCm);
      if (before_obstacle && position_cm_ >= kObstacleAppearsCm) {
        obstacle_steps_ = kStepsToStandAside;
        Say("sees an obstacle");
      }
    } else if (obstacle_steps_ > 0 && --obstacle_steps_ == 0) {
      Say("sees that the path is clear");
    }
    return {{"IsNotEmergency", true},
            {"IsBatteryAbove10", battery_ > 10},
            {"IsPathClear", obstacle_steps_ == 0}};
  }

  void SetDriving(bool driving) {
    const std::lock_guard lock(mutex_);
    driving_ = driving;
  }

  double metres() const {
    const std::lock_guard lock(mutex_);
    return position_cm_ / 100.0;
  }

  // Running until the trip ends, which also stops the motors and sets up the next trip.
  Outcome CheckTrip() {
    const std::lock_guard lock(mutex_);
    if (position_cm_ < kTripCm) return Outcome::Running();
    driving_ = false;
    position_cm_ = 0;
    return obstacle_steps_ == 0 ? Outcome::Success() : Outcome::Failure("hit an obstacle");
  }

 private:
  mutable std::mutex mutex_;
  bool driving_ = false;
  int position_cm_ = 0;
  int obstacle_steps_ = 0;
  double battery_ = 80;
};

// An action as a class.
class NavigateTo : public grove::Action {
 public:
  explicit NavigateTo(World& world) : world_(world) {}

  Outcome OnStart(ActionContext& context) override {
    const auto goal = context.Input<grove::Value>("goal");
    if (!goal.ok()) return goal.status();
    Say(absl::StrFormat("drives to %s from %.1f m", goal->ToJson(), world_.metres()));
    world_.SetDriving(true);
    return Outcome::Running();
  }

  Outcome OnRunning(ActionContext& context) override {
    context.SetProgress({{"metres", world_.metres()}});
    Outcome outcome = world_.CheckTrip();
    if (outcome.status() == grove::v1::SUCCESS) Say("arrives");
    if (outcome.status() == grove::v1::FAILURE) Say(outcome.message());
    return outcome;
  }

  void OnHalted(ActionContext& /*context*/) override {
    world_.SetDriving(false);
    Say(absl::StrFormat("brakes, and stands at %.1f m", world_.metres()));
  }

 private:
  World& world_;
};

Outcome MoveArm(ActionContext& context, const std::string& what) {
  Say(what);
  return context.SleepFor(kArmMove);
}

absl::Status RunRobot(const std::string& id) {
  const auto connection = grove::ConnectionOptions::FromEnvironment();
  auto feeder = grove::Feeder::Connect(connection, {.feeder_id = id, .tree_id = id});
  if (!feeder.ok()) return feeder.status();

  World world;
  const std::jthread sensors([&](const std::stop_token& stop) {
    for (; !stop.stop_requested(); std::this_thread::sleep_for(kStep)) {
      // The feeder reports its own troubles, and readings that do not arrive hold the tree.
      feeder->Set(world.Step(), kSensorTtl).IgnoreError();
    }
  });

  // Each action here moves to a pose, so taking it up again after an interruption is safe.
  const grove::ActionOptions resumable = {.on_interrupt = grove::OnInterrupt::kResume,
                                          .period = 4 * kStep};
  grove::Value gripped;  // Grove runs the arm's actions one after another.
  grove::Executor executor(connection, {.executor_id = id, .tree_ids = {id}});
  executor.AddAction<NavigateTo>("NavigateTo", resumable, std::ref(world));
  const auto approach = [](ActionContext& context) {
    return MoveArm(context, "approaches " + context.Input("object").value().ToJson());
  };
  const auto grasp = [&gripped](ActionContext& context) {
    gripped = context.Input("object").value();
    return MoveArm(context, "grasps it");
  };
  const auto lift = [&gripped](ActionContext& context) {
    context.SetOutput("carrying", gripped);
    return MoveArm(context, "lifts it");
  };
  executor.AddAction("ApproachObject", approach, resumable);
  executor.AddAction("GraspObject", grasp, resumable);
  executor.AddAction("LiftObject", lift, resumable);
  return executor.Run();
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2 || argv[1][0] == '-') {
    std::cerr << "Usage: grove-simulated-robot TREE_ID\nGROVE_SERVER names the server.\n";
    return 2;
  }
  const absl::Status status = RunRobot(argv[1]);
  if (!status.ok()) std::cerr << status << "\n";
  return status.ok() ? 0 : 1;
}
