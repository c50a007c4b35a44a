#include "tests/server/fleet_rig.h"

namespace grove::fleet {
namespace {

using HaltingTest = FleetTest;

constexpr const char* kDriveOrDock =
    "<Fallback><ReactiveSequence><Clear/><Drive/></ReactiveSequence><Dock/></Fallback>";

TEST_F(HaltingTest, AFailedGuardSendsTheHaltWithTheTickAndNamesItself) {
  FakeRobot& robot = Connect("Drive");
  Load(kGuardedDrive, kClear);
  EXPECT_EQ(TickStatus(), v1::RUNNING);
  EXPECT_THAT(robot.Heard(), ElementsAre("start Drive"));

  disk_stalled_ = true;
  const auto tick = Call(&Fleet::Tick, "values:{Clear:false}");
  EXPECT_THAT(robot.Heard(), ElementsAre("halt Drive"));
  EXPECT_EQ(robot.last_halt.reason(), "Clear failed");
  EXPECT_FALSE(tick.ready());
  disk_stalled_ = false;
  RunDisk();
  EXPECT_EQ(tick->status(), v1::FAILURE);
}

TEST_F(HaltingTest, TheNewActionWaitsUntilTheDisplacedOneHasStopped) {
  FakeRobot& base = Connect("Drive");
  FakeRobot& dock = Connect("Dock");
  Launch(kDriveOrDock, kClear);
  Set("Clear:false");
  Say(base, ReportOf(base, "Drive", "state:'STOPPING',halt_requested:true"));
  Advance(1s);
  EXPECT_THAT(dock.Heard(), IsEmpty());
  EXPECT_THAT(Waits(), ElementsAre(WaitingFor::HALT_CONFIRMATION));

  ConfirmHalt(base, "Drive");
  EXPECT_THAT(dock.Heard(), ElementsAre("start Dock"));
}

TEST_F(HaltingTest, AnOverdueHaltIsReportedAndIsNeverAGoAhead) {
  FakeRobot& robot = Connect("Drive Dock");
  Launch(kDriveOrDock, kClear);
  Set("Clear:false");
  robot.Heard();
  Advance(9999ms);
  EXPECT_FALSE(Call(&Fleet::GetTree)->waiting_for(0).overdue());
  Advance(60s);
  EXPECT_TRUE(Call(&Fleet::GetTree)->waiting_for(0).overdue());
  EXPECT_EQ(Call(&Fleet::GetTree)->state(), v1::Tree::HELD);
  EXPECT_THAT(robot.Heard(), IsEmpty());

  Call(&Fleet::Resolve, "outcome:'FAILED'");
  EXPECT_THAT(robot.Heard(), ElementsAre("start Dock"));
}

TEST_F(HaltingTest, AHaltFollowsAStartThatWasNotYetAcknowledged) {
  FakeRobot& robot = Connect("Drive");
  Launch("<Drive/>");
  const auto halt = Call(&Fleet::Halt);
  EXPECT_THAT(robot.Heard(), ElementsAre("start Drive", "halt Drive"));
  EXPECT_FALSE(halt.ready());
  Say(robot, ReportOf(robot, "Drive", "state:'NOT_STARTED',halt_requested:true"));
  EXPECT_TRUE(halt->confirmed());
}

TEST_F(HaltingTest, AHaltThatIsLostWithItsStreamIsSentAgain) {
  FakeRobot& robot = Connect("Drive");
  Launch("<Drive/>");
  Call(&Fleet::Halt);
  robot.Heard();
  Reconnect(robot, {ReportOf(robot, "Drive", "state:'RUNNING'")});
  EXPECT_THAT(robot.Heard(), ElementsAre("halt Drive"));
}

TEST_F(HaltingTest, AResultThatCrossesAHaltConfirmsItAndChangesNothing) {
  FakeRobot& robot = Connect("Drive");
  Launch("<Drive at='{at}'/>");
  const auto halt = Call(&Fleet::Halt, "reason:'shift ended'");
  Finish(robot, "Drive", "status:'SUCCESS',outputs:{at:'dock'}");
  EXPECT_TRUE(halt->confirmed());
  EXPECT_EQ(ValueOf("at"), "none");
  EXPECT_EQ(RunState(), v1::RunRecord::HALTED);
  EXPECT_EQ(Call(&Fleet::GetRun)->reason(), "shift ended");
}

TEST_F(HaltingTest, HaltingTwiceSendsOneHaltAndAnswersBoth) {
  FakeRobot& robot = Connect("Drive");
  Launch("<Drive/>");
  const auto first = Call(&Fleet::Halt);
  const auto second = Call(&Fleet::Halt);
  EXPECT_FALSE(second.ready());
  ConfirmHalt(robot, "Drive");
  EXPECT_THAT(robot.Heard(), ElementsAre("start Drive", "halt Drive"));
  EXPECT_TRUE(first->confirmed());
  EXPECT_TRUE(second->confirmed());
  EXPECT_TRUE(Call(&Fleet::Halt)->confirmed());
  EXPECT_EQ(Call(&Fleet::ListRuns)->runs_size(), 1);
}

TEST_F(HaltingTest, ALateResultOfACancelledRunIsNotTakenForTheNextRuns) {
  FakeRobot& robot = Connect("Drive");
  Launch("<Drive/>");
  const v1::Report late = ReportOf(robot, "Drive", "state:'FINISHED',status:'SUCCESS'");
  Call(&Fleet::Halt);
  Call(&Fleet::Run, "run_id:'next'");
  Say(robot, late);
  Say(robot, late);
  EXPECT_EQ(robot.last_start.at("Drive").run_id(), "next");
  EXPECT_EQ(RunState(), v1::RunRecord::ACTIVE);
}

TEST_F(HaltingTest, OneCallStopsASiteAndNamesTheRobotsThatHaveNotConfirmed) {
  FakeRobot& quick = Connect("Drive", "tree_ids:['a']");
  Connect("Drive", "executor_id:'slow',tree_ids:['b']");
  FakeRobot& elsewhere = Connect("Drive", "tree_ids:['c']");
  Load("<Drive/>", "tree_id:'a',labels:{site:'north'}");
  Load("<Drive/>", "tree_id:'b',labels:{site:'north'}");
  Load("<Drive/>", "tree_id:'c',labels:{site:'south'}");
  Call(&Fleet::BatchTick, "selector:'*'");

  const auto halt = Call(&Fleet::Halt, "selector:'site=north',wait:'1s'");
  ConfirmHalt(quick, "Drive");
  Advance(1s);
  EXPECT_FALSE(halt->confirmed());
  ASSERT_EQ(halt->trees_size(), 2);
  EXPECT_TRUE(halt->trees(0).confirmed());
  EXPECT_EQ(halt->trees(1).unconfirmed(0).executor(), "slow");
  EXPECT_THAT(elsewhere.Heard(), ElementsAre("start Drive"));
}

TEST_F(HaltingTest, AnUnconfirmedHaltBlocksTheTreeThatReplacesIt) {
  FakeRobot& robot = Connect("Drive Dock");
  Launch("<Drive/>");
  Load("<Dock/>", "replace:true");
  EXPECT_EQ(RunState(), v1::RunRecord::REPLACED);
  TickStatus();
  EXPECT_THAT(robot.Heard(), ElementsAre("start Drive", "halt Drive"));
  ConfirmHalt(robot, "Drive");
  EXPECT_THAT(robot.Heard(), ElementsAre("start Dock"));
}

TEST_F(HaltingTest, AnUnconfirmedHaltOutlivesAnUnloadAndARestart) {
  FakeRobot& base = Connect("Drive");
  Launch("<Drive/>");
  EXPECT_FALSE(Call(&Fleet::UnloadTree, "wait:'0s'")->confirmed());
  EXPECT_FALSE(Call(&Fleet::UnloadTree, "wait:'0s'")->confirmed());
  Restart();
  FakeRobot& dock = Connect("Dock");
  Launch("<Dock/>");
  Advance(30s);
  EXPECT_THAT(dock.Heard(), IsEmpty());
  Reconnect(base, {ReportOf(base, "Drive", "state:'HALTED'")});
  EXPECT_THAT(dock.Heard(), ElementsAre("start Dock"));
}

TEST_F(HaltingTest, ATimeoutHaltsItsChildWithNoTick) {
  FakeRobot& robot = Connect("Drive");
  Load("<Timeout msec='300'><Drive/></Timeout>");
  TickStatus();
  Advance(299ms);
  EXPECT_THAT(robot.Heard(), ElementsAre("start Drive"));
  Advance(1ms);
  EXPECT_THAT(robot.Heard(), ElementsAre("halt Drive"));
  EXPECT_EQ(robot.last_halt.reason(), "Timeout expired");
}

TEST_F(HaltingTest, AFalseWhileIsGivenAsTheReason) {
  FakeRobot& robot = Connect("Drive");
  Launch("<Drive _while='battery > 10'/>", "values:{battery:50}");
  Set("battery:5");
  EXPECT_EQ(robot.last_halt.reason(), "_while=\"battery > 10\" of Drive is false");
}

TEST_F(HaltingTest, AnEndlessRetryYieldsAndCanBeHalted) {
  Launch(
      "<RetryUntilSuccessful num_attempts='-1'><ScriptCondition code='tries += 1; false'/>"
      "</RetryUntilSuccessful>",
      "values:{tries:0}");
  EXPECT_EQ(ValueOf("tries"), "100");
  Advance(100ms);
  EXPECT_EQ(ValueOf("tries"), "200");
  EXPECT_TRUE(Call(&Fleet::Halt)->confirmed());
  Advance(1s);
  EXPECT_EQ(ValueOf("tries"), "200");
}

TEST_F(HaltingTest, ACleanUpOnHaltIsSentOnceTheActionHasStopped) {
  FakeRobot& robot = Connect("Drive Beep:INSTANT");
  Launch("<TryCatch catch_on_halt='true'><Drive/><Beep tone='low'/></TryCatch>");
  Call(&Fleet::UnloadTree);
  EXPECT_THAT(robot.Heard(), ElementsAre("start Drive", "halt Drive"));
  ConfirmHalt(robot, "Drive");
  EXPECT_EQ(robot.last_start.at("Beep").inputs().fields().at("tone").string_value(), "low");
}

TEST_F(HaltingTest, AStartThatWaitedIsCheckedAgainstWhatHasChangedMeanwhile) {
  FakeRobot& robot = Connect("Drive");
  Load(kGuardedDrive, kClear);
  TickStatus();
  Call(&Fleet::Halt);
  TickStatus();
  Set("Clear:false");
  robot.Heard();
  ConfirmHalt(robot, "Drive");
  EXPECT_THAT(robot.Heard(), IsEmpty());
  // The controller hears of the end that it did not see, though the guard is true again.
  EXPECT_EQ(TickStatus(kClear), v1::FAILURE);
  EXPECT_EQ(TickStatus(), v1::RUNNING);
}

}  // namespace
}  // namespace grove::fleet
