#include "tests/server/fleet_rig.h"

namespace grove::fleet {
namespace {

using StopsHoldTest = FleetTest;

constexpr const char* kNorth = "labels:{site:'north'}";
constexpr const char* kPauseNorth = "hold_id:'fire',selector:'site=north',wait:'0s'";
constexpr const char* kResumeFire = "hold_id:'fire',tree_id:''";
constexpr const char* kDriveThenStow = "<TryCatch catch_on_halt='true'><Drive/><Stow/></TryCatch>";
constexpr const char* kRetriedPick =
    "<RetryUntilSuccessful num_attempts='3'><Timeout msec='5000'><Pick/></Timeout>"
    "</RetryUntilSuccessful>";

TEST_F(StopsHoldTest, APauseKeepsATreeThatIsReplacedWithoutItsLabels) {
  FakeRobot& robot = Connect("Drive");
  Load("<Dock/>", kNorth);
  Call(&Fleet::Pause, kPauseNorth);
  Launch("<Drive/>", "replace:true");
  Restart();
  Reconnect(robot);
  ASSERT_THAT(robot.Heard(), IsEmpty());
  EXPECT_THAT(Call(&Fleet::ListHolds)->holds(0).kept_tree_ids(), ElementsAre("t"));
  EXPECT_THAT(Call(&Fleet::Resume, kResumeFire)->tree_ids(), ElementsAre("t"));
  EXPECT_THAT(robot.Heard(), ElementsAre("start Drive"));
}

TEST_F(StopsHoldTest, APauseKeepsATreeIdThroughAnUnloadAndALaterPauseDoesNot) {
  FakeRobot& robot = Connect("Drive");
  Load("<Drive/>", kNorth);
  Call(&Fleet::Pause, kPauseNorth);
  Call(&Fleet::UnloadTree);
  Launch("<Drive/>");
  Call(&Fleet::Pause, "hold_id:'later',selector:'site=north'");
  ASSERT_THAT(robot.Heard(), IsEmpty());
  Call(&Fleet::Resume, kResumeFire);
  EXPECT_THAT(robot.Heard(), ElementsAre("start Drive"));
}

TEST_F(StopsHoldTest, ACleanUpDoesNotStartUnderAPauseEvenAfterAnUnload) {
  FakeRobot& robot = Connect("Drive:RESUME Stow:INSTANT");
  Launch(kDriveThenStow, kNorth);
  Call(&Fleet::Pause, kPauseNorth);
  ConfirmHalt(robot, "Drive");
  Call(&Fleet::Halt, "wait:'0s'");
  const auto unload = Call(&Fleet::UnloadTree, "wait:'0s'");
  ASSERT_THAT(robot.Heard(), ElementsAre("start Drive", "halt Drive"));
  EXPECT_THAT(unload->trees(0).unconfirmed(0).message(), HasSubstr("waits for Resume"));
  Call(&Fleet::Resume, kResumeFire);
  EXPECT_THAT(robot.Heard(), ElementsAre("start Stow"));
}

TEST_F(StopsHoldTest, AHaltIsUnconfirmedAndTheNextOrderWaitsWhileTheCleanUpRuns) {
  FakeRobot& robot = Connect("Drive Stow:INSTANT");
  Launch(kDriveThenStow);
  const auto halt = Call(&Fleet::Halt);
  Call(&Fleet::Run, "run_id:'next'");
  ConfirmHalt(robot, "Drive");
  ASSERT_THAT(robot.Heard(), ElementsAre("start Drive", "halt Drive", "start Stow"));
  EXPECT_FALSE(halt.ready());
  Finish(robot, "Stow");
  EXPECT_TRUE(halt->confirmed());
  EXPECT_THAT(robot.Heard(), ElementsAre("start Drive"));
}

TEST_F(StopsHoldTest, AFrozenExecutorOwesItsCleanUpWhenItComesBack) {
  FakeRobot& robot = Connect("Drive Stow:INSTANT");
  Launch(kDriveThenStow);
  robot.silent = true;
  Advance(3s);
  const auto halt = Call(&Fleet::Halt, "wait:'0s'");
  ASSERT_EQ(halt->trees(0).unconfirmed_size(), 2);
  EXPECT_TRUE(halt->trees(0).unconfirmed(1).clean_up());
  Restart();
  Reconnect(robot, {ReportOf(robot, "Drive", "state:'HALTED'")});
  EXPECT_THAT(robot.Heard(), ElementsAre("start Drive", "start Stow"));
}

TEST_F(StopsHoldTest, ResolveGivesUpACleanUpThatNoOneWillRun) {
  FakeRobot& base = Connect("Drive");
  FakeRobot& arm = Connect("Stow:INSTANT");
  Launch(kDriveThenStow);
  Disconnect(arm);
  const auto halt = Call(&Fleet::Halt, "wait:'60s'");
  ConfirmHalt(base, "Drive");
  Advance(11s);
  ASSERT_FALSE(halt.ready());
  EXPECT_TRUE(Call(&Fleet::GetTree)->waiting_for(0).overdue());
  Call(&Fleet::Resolve, "outcome:'FAILED'");
  EXPECT_TRUE(halt->confirmed());
}

TEST_F(StopsHoldTest, ACleanUpThatNoExecutorHasEverOfferedIsWarnedOf) {
  Connect("Drive");
  Launch(kDriveThenStow);
  Call(&Fleet::Halt, "wait:'0s'");
  EXPECT_THAT(Call(&Fleet::GetTree)->events(),
              testing::Contains(testing::Property(&v1::Event::message, HasSubstr("is not sent"))));
}

TEST_F(StopsHoldTest, AnUnloadedTreeIsListedAndReachedUntilItsRobotIsStill) {
  FakeRobot& robot = Connect("Drive");
  Launch("<Drive/>", kNorth);
  Call(&Fleet::UnloadTree, "wait:'0s'");
  ASSERT_FALSE(Call(&Fleet::Halt, "selector:'*',wait:'0s'")->confirmed());
  EXPECT_TRUE(Call(&Fleet::Halt, "selector:'site=north',wait:'0s'")->trees(0).not_loaded());
  EXPECT_TRUE(Call(&Fleet::ListTrees, "state:'HELD'")->trees(0).unloaded());
  EXPECT_THAT(Waits(), ElementsAre(WaitingFor::HALT_CONFIRMATION));
  ConfirmHalt(robot, "Drive");
  EXPECT_THAT(Call(&Fleet::ListTrees)->trees(), IsEmpty());
}

TEST_F(StopsHoldTest, AHaltThatNamesAnotherRunSaysThatItLeftTheTreeAlone) {
  Connect("Drive");
  Launch("<Drive/>");
  EXPECT_FALSE(Call(&Fleet::Halt, "run_id:'order',wait:'0s'")->trees(0).left_alone());
  const auto other = Call(&Fleet::Halt, "run_id:'other',wait:'0s'");
  EXPECT_TRUE(other->trees(0).left_alone());
  EXPECT_FALSE(other->confirmed());
}

class RestartedPickTest : public FleetTest, public testing::WithParamInterface<Duration> {};

// The robot is back before the Timeout expires, or after.
TEST_P(RestartedPickTest, ATimeoutDoesNotTakeThePlaceOfResolve) {
  FakeRobot& killed = Connect("Pick", "executor_id:'arm'");
  Launch(kRetriedPick);
  Disconnect(killed);
  Advance(GetParam());
  FakeRobot& restarted = Connect("Pick", "executor_id:'arm'");
  Advance(6s - GetParam());
  Restart();
  Reconnect(restarted);
  ASSERT_THAT(restarted.Heard(), IsEmpty());
  EXPECT_THAT(Waits(), ElementsAre(WaitingFor::DECISION));
  Call(&Fleet::Resolve, "outcome:'SUCCEEDED'");
  EXPECT_EQ(RunState(), v1::RunRecord::SUCCEEDED);
  EXPECT_THAT(restarted.Heard(), IsEmpty());
}

INSTANTIATE_TEST_SUITE_P(Back, RestartedPickTest, testing::Values(3s, 5500ms));

TEST_F(StopsHoldTest, ARecoveryMayRunWhileAnEarlierActionAwaitsItsDecision) {
  FakeRobot& killed = Connect("Pick", "executor_id:'arm'");
  Launch("<Fallback><Timeout msec='5000'><Pick/></Timeout><Call/></Fallback>");
  Disconnect(killed);
  Advance(3s);
  FakeRobot& restarted = Connect("Pick Call", "executor_id:'arm'");
  Advance(3s);
  EXPECT_THAT(restarted.Heard(), ElementsAre("start Call"));
  Finish(restarted, "Call");
  EXPECT_THAT(Waits(), IsEmpty());
}

TEST_F(StopsHoldTest, AnActionThatTheTreeItselfHaltedIsRetriedWithNoDecision) {
  FakeRobot& robot = Connect("Pick");
  Launch(kRetriedPick);
  Advance(5s);
  ConfirmHalt(robot, "Pick");
  EXPECT_THAT(robot.Heard(), ElementsAre("start Pick", "halt Pick", "start Pick"));
}

TEST_F(StopsHoldTest, APauseOfATreeThatIsNotLoadedWaitsForItAndSaysSo) {
  FakeRobot& robot = Connect("Drive");
  const auto pause = Call(&Fleet::Pause, "hold_id:'early'");
  ASSERT_EQ(pause.error(), "");
  EXPECT_TRUE(pause->matched_nothing());
  EXPECT_TRUE(Call(&Fleet::Pause, "hold_id:'typo',selector:'site=nroth'")->matched_nothing());
  Launch("<Drive/>");
  EXPECT_THAT(robot.Heard(), IsEmpty());
  EXPECT_FALSE(Call(&Fleet::Pause, "hold_id:'early'")->matched_nothing());
}

TEST_F(StopsHoldTest, AWelcomeCarriesTheHaltsThatItsLeaseMustNotOutlast) {
  FakeRobot& robot = Connect("Drive");
  Launch("<Drive/>");
  Disconnect(robot);
  Call(&Fleet::Halt);
  Reconnect(robot, {ReportOf(robot, "Drive", "state:'RUNNING'")});
  ASSERT_EQ(robot.welcome.halts_size(), 1);
  EXPECT_EQ(robot.welcome.halts(0).execution_id(), robot.IdOf("Drive"));
  EXPECT_THAT(robot.Heard(), ElementsAre("start Drive", "halt Drive"));
}

TEST_F(StopsHoldTest, OnAStreamThatIsBehindUpdatesMergeAndAHaltGoesAhead) {
  FakeRobot& robot = Connect("Drive", "selector:'*'");
  for (const std::string id : {"t", "u"}) {
    Load("<ReactiveSequence><Clear/><Drive map='{map}'/></ReactiveSequence>",
         "tree_id:'" + id + "'," + kClear);
    Call(&Fleet::Run, "tree_id:'" + id + "'");
  }
  robot.Heard();
  robot.reads = false;
  for (char letter = 'a'; letter <= 'j'; ++letter) {
    Set("map:'" + std::string(100'000, letter) + "'", "selector:'*'");
  }
  Set("Clear:false", "tree_id:'u'");
  ASSERT_EQ(robot.Heard().size(), 2U) << "one Update, and the Halt";
  robot.reads = true;
  RunDisk();
  EXPECT_EQ(robot.Heard().size(), 1U);
  EXPECT_EQ(robot.last_update.inputs().fields().at("map").string_value()[0], 'j');
}

}  // namespace
}  // namespace grove::fleet
