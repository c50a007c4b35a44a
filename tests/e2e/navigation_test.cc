#include <atomic>
#include <cstdlib>

#include "absl/strings/match.h"
#include "tests/e2e/fixture.h"

namespace grove::e2e {
namespace {

using NavigationTest = ServerTest;

// GROVE_NAVIGATION_TREE names another tree to run, such as Nav2's own
// navigate_to_pose_w_replanning_and_recovery.xml.
TEST_F(NavigationTest, ReplansWhileFollowingAndRecoversFromAFailure) {
  Serve({});
  const char* other = std::getenv("GROVE_NAVIGATION_TREE");
  v1::LoadTreeRequest load;
  load.set_tree_id("robot");
  load.set_xml(ReadFile(other ? other : GROVE_SOURCE_DIR "/tests/e2e/navigation.xml"));
  load.mutable_answer_timeout()->set_seconds(kPatience.count());
  Must(controller_->LoadTree(load));

  std::atomic<int> plans = 0;
  std::atomic<int> attempts = 0;
  const auto executor = NewExecutor();
  executor->AddAction("ComputePathToPose", [&](ActionContext& context) {
    context.SetOutput("path", Values{{"to", context.Input("goal").value()}, {"plan", ++plans}});
    return true;
  });
  // Each attempt follows until it is handed a newer plan. Then the first two get stuck.
  executor->AddAction("FollowPath", [&](ActionContext& context) {
    const auto plan = [&] {
      return context.Input<Values>("path").value().Get<int>("plan").value();
    };
    const int first_plan = plan();
    events_.Add("follow");
    context.PublishOutput("tracking_feedback", ++attempts);
    while (plan() == first_plan) {
      if (!context.SleepFor(1ms)) return Outcome::Failure();
    }
    events_.Add("replanned");
    return attempts < 3 ? Outcome::Failure("stuck", 105) : Outcome::Success();
  });
  executor->AddAction("ClearEntireCostmap", [&](ActionContext& context) {
    const bool local =
        absl::StartsWith(context.Input<std::string>("service_name").value(), "local");
    events_.Add(local ? "clear local" : "clear global");
    return true;
  });
  // Every other leaf answers at once: no goal is new or near, and each recovery is worth a try.
  v1::ValidateTreeRequest validate;
  validate.set_xml(load.xml());
  const v1::ValidateTreeResponse tree = Must(controller_->ValidateTree(validate));
  for (const auto& leaf : tree.leaves()) {
    const std::string& name = leaf.name();
    if (name == "ComputePathToPose" || name == "FollowPath" || name == "ClearEntireCostmap")
      continue;
    const bool answer = !absl::StrContains(name, "Goal") || absl::EndsWith(name, "Selector");
    executor->AddQuery(name, [answer](ActionContext&) { return answer; });
  }
  Connect(*executor);

  Must(controller_->Run("robot", "order", {{"goal", "dock"}}));
  EXPECT_EQ(AwaitEnd().state(), v1::RunRecord::SUCCEEDED);
  std::vector<std::string> story = events_.lines();
  const auto global = std::ranges::find(story, "clear global");
  ASSERT_NE(global, story.end());
  EXPECT_THAT(std::vector(global + 1, story.end()), ElementsAre("follow", "replanned"));
  story.resize(5);
  EXPECT_THAT(story, ElementsAre("follow", "replanned", "clear local", "follow", "replanned"));
  EXPECT_EQ(Must(Must(controller_->GetBlackboard("robot")).Get<int>("tracking_feedback")), 3);
}

}  // namespace
}  // namespace grove::e2e
