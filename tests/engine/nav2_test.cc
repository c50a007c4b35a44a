#include "tests/engine/rig.h"

namespace grove::engine::test {
namespace {

Value Pose(double x) {
  return Value::Object(
      {{"pose", Value::Object({{"position", Value::Object({{"x", Value::Number(x)},
                                                           {"y", Value::Number(0)}})}})}});
}

Value PathThrough(const std::vector<double>& xs) {
  Value::Items poses;
  for (const double x : xs) poses.push_back(Pose(x));
  return Value::Object({{"poses", Value::List(std::move(poses))}});
}

Value Stamped(double seconds) {
  return Value::Object(
      {{"header", Value::Object({{"stamp", Value::Object({{"sec", Value::Number(seconds)},
                                                          {"nanosec", Value::Number(0)}})}})}});
}

// Counts in the key `plans` how often `type` runs its child, while the robot drives.
class Replanning {
 public:
  explicit Replanning(const std::string& type, const std::string& ports = "")
      : rig("<PipelineSequence><" + type + " " + ports + "><Script code='plans += 1'/></" + type +
            "><Drive/></PipelineSequence>") {
    rig.offers[type] = LeafKind::kQuery;
    rig.Set("plans", 0);
  }

  // Restores the tree, ticks it with these outputs for each query, and returns the count.
  std::string Tick(const PortValues& outputs = {}) {
    rig.tree = Tree::Restore(rig.program, rig.tree.Save()).value();
    TickResult result = rig.Tick();
    while (result.end == End::kWaiting) {
      rig.tree.Finish(rig.tree.waiting_at(), {kSuccess, outputs});
      result = rig.tree.Continue(rig.now, rig);
    }
    return result.end == End::kFault ? rig.tree.fault().message : rig.Get("plans");
  }

  Rig rig;
};

TEST(Nav2Test, DistanceControllerMeasuresFromTheChildsLastSuccess) {
  Replanning tree("DistanceController", "distance='2'");
  std::string plans;
  for (const double x : {5.0, 6.9, 7.0, 8.5, 5.0}) plans += tree.Tick({{"pose", Pose(x)}});
  EXPECT_EQ(plans, "11223");
  EXPECT_THAT(tree.Tick({{"pose", Value::Text("here")}}), HasSubstr("must have an x and a y"));
}

TEST(Nav2Test, SpeedControllerScalesItsPeriodAndStartsOverForANewGoal) {
  Replanning tree("SpeedController");
  const PortValues still = {{"speed", Value::Number(0)}};
  std::string plans;
  for (const int wait : {0, 999, 1, 9999, 1}) {
    tree.rig.Advance(milliseconds(wait));
    plans += tree.Tick(still);
  }
  EXPECT_EQ(plans, "11223");
  tree.rig.tree.Set(tree.rig.Slot("goal"), Pose(1));
  EXPECT_EQ(tree.Tick(still), "4");
  EXPECT_EQ(tree.rig.tree.next_deadline(), tree.rig.now + milliseconds(1000));
}

TEST(Nav2Test, GoalUpdatedControllerRunsOnceForEachGoalAndNoticesItsExpiry) {
  Replanning tree("GoalUpdatedController");
  std::string plans;
  for (const double x : {1, 1, 2, 2}) {
    tree.rig.tree.Set(tree.rig.Slot("goal"), Pose(x));
    plans += tree.Tick();
  }
  EXPECT_EQ(plans, "1122");
  tree.rig.Expire("goal");
  EXPECT_THAT(tree.rig.ExpiredKeys(), ElementsAre("goal"));
}

TEST(Nav2Test, GoalUpdaterPassesOnOnlyAGoalThatIsNoOlder) {
  Replanning tree("GoalUpdater", "input_goal='{goal}' output_goal='{updated}'");
  tree.rig.tree.Set(tree.rig.Slot("goal"), Stamped(5));
  for (const auto& [received, used] : {std::pair(4, 5), {6, 6}, {0, 5}}) {
    tree.Tick({{"output_goal", Stamped(received)}});
    EXPECT_EQ(*tree.rig.tree.Get(tree.rig.Slot("updated")), Stamped(used)) << received;
  }
}

TEST(Nav2Test, PathLongerOnApproachRunsOnlyForADetourNearTheSameGoal) {
  Replanning tree("PathLongerOnApproach", "path='{path}'");
  std::string plans;
  for (const std::vector<double>& xs : std::vector<std::vector<double>>{{9, 0},
                                                                        {9, 30, 0},
                                                                        {2, 0},
                                                                        {2, 3, 0},
                                                                        {2, 0},
                                                                        {2, 9, 0},
                                                                        {2, 9, 0},
                                                                        {2, 0},
                                                                        {2, 9, 1}}) {
    tree.rig.tree.Set(tree.rig.Slot("path"), PathThrough(xs));
    plans += tree.Tick();
  }
  EXPECT_EQ(plans, "000001111");
  tree.rig.tree.Set(tree.rig.Slot("path"), PathThrough(std::vector<double>(10'000, 1)));
  EXPECT_EQ(tree.Tick(), "1");
}

TEST(Nav2Test, PauseResumeControllerGoesThroughItsFourBranches) {
  Rig rig("<PauseResumeController><Drive/><Blink/><Brake/><Beep/></PauseResumeController>");
  for (const auto& [paused, finished] :
       {std::pair(0, ""), {1, ""}, {1, "Brake"}, {0, ""}, {0, "Beep"}}) {
    rig.Set("IsPauseRequested", paused);
    if (*finished != '\0') rig.Finish(finished);
    EXPECT_EQ(rig.Tick().status, kRunning);
    rig.Tick();
  }
  EXPECT_THAT(rig.Calls(), ElementsAre("start Drive", "halt Drive", "start Brake", "start Blink",
                                       "halt Blink", "start Beep", "start Drive"));
  rig.Expire("IsPauseRequested");
  EXPECT_THAT(rig.ExpiredKeys(), ElementsAre("IsPauseRequested"));
  rig.Set("IsPauseRequested", 0);
  rig.Finish("Drive");
  EXPECT_EQ(rig.Tick().status, kSuccess);
}

}  // namespace
}  // namespace grove::engine::test
