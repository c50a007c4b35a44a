#include "tests/server/fleet_rig.h"

namespace grove::fleet {
namespace {

using HoldingTest = FleetTest;

TEST_F(HoldingTest, BatteryNotLowIsNotTrueBeforeTheFirstReading) {
  FakeRobot& robot = Connect("Drive");
  Launch("<ReactiveSequence><Inverter><Condition ID='Low'/></Inverter><Drive/></ReactiveSequence>");
  EXPECT_THAT(robot.Heard(), IsEmpty());
  const auto tree = Call(&Fleet::GetTree);
  EXPECT_EQ(tree->state(), v1::Tree::HELD);
  EXPECT_EQ(tree->waiting_for(0).kind(), WaitingFor::MISSING_VALUE);
  EXPECT_EQ(tree->waiting_for(0).message(), "Low was never written (tree.xml:1)");
  Set("Low:false");
  EXPECT_THAT(robot.Heard(), ElementsAre("start Drive"));
}

TEST_F(HoldingTest, AnExpiredGuardHoldsTheTreeWithNoTick) {
  FakeRobot& robot = Connect("Drive:RESUME");
  Load(kGuardedDrive);
  TickStatus("values:{Clear:true},ttl:'0.5s'");
  Advance(499ms);
  EXPECT_THAT(robot.Heard(), ElementsAre("start Drive"));
  Advance(1ms);
  EXPECT_THAT(robot.Heard(), ElementsAre("halt Drive"));
  ConfirmHalt(robot, "Drive");
  EXPECT_THAT(Waits(), ElementsAre(WaitingFor::EXPIRED_VALUE));

  Set("Clear:true", "ttl:'0.5s'");
  EXPECT_THAT(Waits(), ElementsAre(WaitingFor::TICK));
  EXPECT_EQ(TickStatus(), v1::RUNNING);
  EXPECT_THAT(robot.Heard(), ElementsAre("start Drive"));
}

TEST_F(HoldingTest, AConditionThatASequenceHasPassedMayExpire) {
  FakeRobot& robot = Connect("Drive");
  Load("<Sequence><Clear/><Drive/></Sequence>");
  TickStatus("values:{Clear:true},ttl:'0.5s'");
  Advance(5s);
  EXPECT_THAT(robot.Heard(), ElementsAre("start Drive"));
}

TEST_F(HoldingTest, ARunningActionsExpiredInputHoldsTheTree) {
  FakeRobot& robot = Connect("Drive");
  Load("<Drive goal='{goal}'/>");
  TickStatus("values:{goal:'dock'},ttl:'0.5s'");
  Advance(500ms);
  EXPECT_THAT(robot.Heard(), ElementsAre("start Drive", "halt Drive"));
}

TEST_F(HoldingTest, WithAValueToTakeOnExpiryTheTreeDecides) {
  Connect("Drive");
  Launch(kGuardedDrive);
  Set("Clear:true", "ttl:'0.5s',on_expiry:{Clear:false}");
  Advance(500ms);
  EXPECT_EQ(RunState(), v1::RunRecord::FAILED);
}

TEST_F(HoldingTest, AReadingThatSpentItsTtlInTransitIsNotFresh) {
  FakeRobot& robot = Connect("Drive");
  Launch(kGuardedDrive);
  const StreamId feed = OpenFeed();
  Advance(2s);
  FeedReading(feed, "values:{Clear:true},ttl:'0.5s',taken_at:'1.5s'");
  EXPECT_THAT(robot.Heard(), IsEmpty());
  FeedReading(feed, "values:{Clear:true},ttl:'0.5s',taken_at:'1.6s'");
  Advance(100ms);
  EXPECT_THAT(robot.Heard(), ElementsAre("start Drive", "halt Drive"));
}

TEST_F(HoldingTest, PausingStopsTheRobotAndResumingRepeatsNoFinishedStep) {
  FakeRobot& robot = Connect("Pick Drive:RESUME");
  Launch("<Sequence _onHalted='halted := true'><Pick/><Drive/></Sequence>");
  Finish(robot, "Pick");
  const std::string first = robot.IdOf("Drive");
  const auto pause = Call(&Fleet::Pause, "hold_id:'alarm'");
  EXPECT_FALSE(pause.ready());
  ConfirmHalt(robot, "Drive", "progress:{metres:3}");
  EXPECT_TRUE(pause->confirmed());
  EXPECT_THAT(robot.Heard(), ElementsAre("start Pick", "start Drive", "halt Drive"));

  Call(&Fleet::Resume, "hold_id:'alarm'");
  EXPECT_THAT(robot.Heard(), ElementsAre("start Drive"));
  const v1::StartAction& resumed = robot.last_start.at("Drive");
  EXPECT_EQ(resumed.resumes_execution_id(), first);
  EXPECT_EQ(resumed.resumes_progress().fields().at("metres").number_value(), 3);
  EXPECT_EQ(ValueOf("halted"), "none");
}

TEST_F(HoldingTest, ResumeLiftsOnlyItsOwnHoldAndASelectorCoversLaterTrees) {
  FakeRobot& robot = Connect("Drive");
  Call(&Fleet::Pause, "hold_id:'fire',selector:'site=north'");
  Launch("<Drive/>", "labels:{site:'north'}");
  Call(&Fleet::Pause, "hold_id:'technician',reason:'new wheel'");
  EXPECT_EQ(Call(&Fleet::ListHolds)->holds_size(), 2);
  Call(&Fleet::Resume, "hold_id:'fire',tree_id:''");
  EXPECT_THAT(robot.Heard(), IsEmpty());
  EXPECT_EQ(Call(&Fleet::GetTree)->waiting_for(0).message(), "paused by technician: new wheel");
  EXPECT_EQ(Call(&Fleet::Resume, "hold_id:'fire',tree_id:''").code(), Code::kNotFound);
  Call(&Fleet::Resume, "hold_id:'technician'");
  EXPECT_THAT(robot.Heard(), ElementsAre("start Drive"));
}

TEST_F(HoldingTest, PauseFreezesTimersAndOtherHoldsDoNot) {
  Launch("<Timeout msec='1000'><Condition ID='Unfed'/></Timeout>");
  Advance(400ms);
  Call(&Fleet::Pause, "hold_id:'lunch'");
  Advance(60s);
  Call(&Fleet::Resume, "hold_id:'lunch'");
  Advance(599ms);
  EXPECT_EQ(RunState(), v1::RunRecord::ACTIVE);
  Advance(1ms);
  EXPECT_EQ(RunState(), v1::RunRecord::FAILED);
}

TEST_F(HoldingTest, AnActionThatFinishedBeforeTheHoldReachedItKeepsItsResult) {
  FakeRobot& robot = Connect("Pick");
  Launch("<Pick/>");
  Call(&Fleet::Pause, "hold_id:'alarm'");
  Finish(robot, "Pick");
  Call(&Fleet::Resume, "hold_id:'alarm'");
  EXPECT_EQ(RunState(), v1::RunRecord::SUCCEEDED);
}

class InterruptedTest : public FleetTest {
 protected:
  FakeRobot& Interrupt(const std::string& offer) {
    FakeRobot& robot = Connect(offer);
    Launch("<BackUp moved='{moved}'/>");
    Call(&Fleet::Pause, "hold_id:'alarm'");
    ConfirmHalt(robot, "BackUp");
    robot.Heard();
    Call(&Fleet::Resume, "hold_id:'alarm'");
    return robot;
  }
};

TEST_F(InterruptedTest, ByDefaultItWaitsForADecision) {
  FakeRobot& robot = Interrupt("BackUp");
  Advance(60s);
  EXPECT_THAT(robot.Heard(), IsEmpty());
  EXPECT_THAT(Waits(), ElementsAre(WaitingFor::DECISION));
  Call(&Fleet::Resolve, "outcome:'RETRY'");
  EXPECT_THAT(robot.Heard(), ElementsAre("start BackUp"));
  EXPECT_EQ(Call(&Fleet::Resolve, "outcome:'RETRY'").code(), Code::kFailedPrecondition);
}

TEST_F(InterruptedTest, ResolvingItAsSucceededWritesTheGivenOutputs) {
  Interrupt("BackUp");
  Call(&Fleet::Resolve, "outcome:'SUCCEEDED',outputs:{moved:0.25}");
  EXPECT_EQ(RunState(), v1::RunRecord::SUCCEEDED);
  EXPECT_EQ(ValueOf("moved"), "0.25");
}

TEST_F(InterruptedTest, AnOfferMayHaveItFail) {
  Interrupt("BackUp:FAIL");
  EXPECT_EQ(Call(&Fleet::GetRun)->failure().message(), "interrupted: paused by alarm");
}

TEST_F(HoldingTest, AControllerThatStopsTickingHoldsTheTree) {
  FakeRobot& robot = Connect("Drive:RESUME");
  Load("<Drive/>", "tick_timeout:'1s'");
  TickStatus();
  Advance(999ms);
  TickStatus();
  Advance(999ms);
  EXPECT_THAT(robot.Heard(), ElementsAre("start Drive"));
  Advance(1ms);
  ConfirmHalt(robot, "Drive");
  EXPECT_THAT(Waits(), ElementsAre(WaitingFor::TICK_TIMEOUT));
  TickStatus();
  EXPECT_THAT(robot.Heard(), ElementsAre("halt Drive", "start Drive"));
}

}  // namespace
}  // namespace grove::fleet
