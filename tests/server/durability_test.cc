#include "tests/server/fleet_rig.h"

namespace grove::fleet {
namespace {

using DurabilityTest = FleetTest;

TEST_F(DurabilityTest, AStartAndAnAcknowledgementWaitForTheCommit) {
  FakeRobot& robot = Connect("Pick Place");
  Launch("<Sequence><Pick/><Place/></Sequence>");
  disk_stalled_ = true;
  Finish(robot, "Pick");
  EXPECT_THAT(robot.Heard(), ElementsAre("start Pick"));
  EXPECT_THAT(robot.acknowledged, IsEmpty());

  Restart();
  Reconnect(robot, {ReportOf(robot, "Pick", "state:'FINISHED',status:'SUCCESS'")});
  EXPECT_THAT(robot.Heard(), ElementsAre("start Place"));
  EXPECT_THAT(robot.acknowledged, ElementsAre(robot.IdOf("Pick")));
}

TEST_F(DurabilityTest, SteadyTicksAndSensorValuesWriteNothing) {
  Connect("Drive");
  Load(kGuardedDrive);
  TickStatus("values:{Clear:true,range:0},ttl:'1s'");
  Advance(10ms);  // For the action's ACTION_STARTED.
  const int commits = store_.commits;
  for (int i = 1; i < 20; ++i) {
    Advance(500ms);
    TickStatus("values:{Clear:true,range:" + std::to_string(i) + "},ttl:'1s'");
  }
  EXPECT_EQ(store_.commits, commits);
}

TEST_F(DurabilityTest, AKeysFirstTtlWriteErasesItsStoredValue) {
  Load(kGuardedDrive, "values:{Clear:true,goal:{x:[1,'two']}}");
  Set("Clear:true", "ttl:'60s'");
  Restart();
  EXPECT_EQ(ValueOf("Clear"), "none");
  EXPECT_EQ(ValueOf("goal"), R"({"x":[1,"two"]})");
}

TEST_F(DurabilityTest, AQuickRestartStopsNoRobot) {
  FakeRobot& robot = Connect("Drive");
  Launch(kGuardedDrive);
  Set("Clear:true", "ttl:'0.5s'");
  Restart();
  Advance(1s);
  Reconnect(robot, {ReportOf(robot, "Drive", "state:'RUNNING'")});
  Advance(900ms);
  Set("Clear:true", "ttl:'60s'");
  Advance(10s);
  EXPECT_THAT(robot.Heard(), ElementsAre("start Drive"));
  EXPECT_THAT(Waits(), IsEmpty());
}

TEST_F(DurabilityTest, AFeederThatDoesNotComeBackWithinALeaseHoldsTheTree) {
  FakeRobot& robot = Connect("Drive");
  Launch(kGuardedDrive);
  Set("Clear:true", "ttl:'60s'");
  Restart();
  Reconnect(robot, {ReportOf(robot, "Drive", "state:'RUNNING'")});
  Advance(1999ms);
  EXPECT_THAT(robot.Heard(), ElementsAre("start Drive"));
  Advance(1ms);
  EXPECT_THAT(robot.Heard(), ElementsAre("halt Drive"));
}

TEST_F(DurabilityTest, AHaltThatTheStoreNeverLearnedOfLeavesTheTreeHeld) {
  FakeRobot& robot = Connect("Drive:RESUME");
  Launch("<Drive/>");
  disk_stalled_ = true;
  Call(&Fleet::Halt);
  Restart();
  Reconnect(robot, {ReportOf(robot, "Drive", "state:'HALTED',halt_requested:true")});
  Advance(10s);
  EXPECT_THAT(robot.Heard(), ElementsAre("start Drive", "halt Drive"));
  EXPECT_THAT(Waits(), ElementsAre(WaitingFor::DECISION));
}

TEST_F(DurabilityTest, TimersHoldsLabelsAndRunRecordsSurvive) {
  Load("<Sleep msec='10000'/>", "labels:{site:'north'}");
  Call(&Fleet::Run, "run_id:'first'");
  Call(&Fleet::Halt);
  Call(&Fleet::Run, "run_id:'second'");
  Advance(4s);
  Restart();
  Advance(1s);
  Call(&Fleet::Pause, "hold_id:'fire',selector:'site=north'");
  Advance(30s);
  Restart();
  EXPECT_THAT(Waits(), ElementsAre(WaitingFor::PAUSE));
  EXPECT_EQ(Call(&Fleet::GetRun, "run_id:'first'")->state(), v1::RunRecord::HALTED);
  Call(&Fleet::Resume, "hold_id:'fire',tree_id:''");
  Advance(4999ms);
  EXPECT_EQ(RunState(), v1::RunRecord::ACTIVE);
  Advance(1ms);
  EXPECT_EQ(RunState(), v1::RunRecord::SUCCEEDED);
}

TEST_F(DurabilityTest, ASourceIsStoredOnceAndForAsLongAsATreeUsesIt) {
  Load("<Drive/>");
  Load("<Drive/>", "tree_id:'u'");
  EXPECT_EQ(store_.rows(store::Table::kSources).size(), 1U);
  Restart();
  Call(&Fleet::UnloadTree, "tree_id:'u'");
  Restart();
  EXPECT_EQ(TryLoad("<Drive/>").code(), Code::kOk);
  Call(&Fleet::UnloadTree);
  EXPECT_THAT(store_.rows(store::Table::kSources), IsEmpty());
}

TEST_F(DurabilityTest, WithAFullDiskHaltsGoOutNothingStartsAndServiceReturns) {
  FakeRobot& robot = Connect("Drive Dock");
  Launch("<Fallback><ReactiveSequence><Clear/><Drive/></ReactiveSequence><Dock/></Fallback>",
         kClear);
  store_.full = true;
  EXPECT_THAT(Call(&Fleet::SetBlackboard, "values:{Clear:false}").error(),
              HasSubstr("disk is full"));
  ConfirmHalt(robot, "Drive");
  Advance(3s);
  EXPECT_THAT(robot.Heard(), ElementsAre("start Drive", "halt Drive"));
  EXPECT_THAT(Waits(), ElementsAre(WaitingFor::STORAGE));
  EXPECT_EQ(TryLoad("<Dock/>", "tree_id:'u'").code(), Code::kUnavailable);

  store_.full = false;
  Advance(500ms);
  EXPECT_TRUE(fleet_->store_health().ok());
  EXPECT_THAT(robot.Heard(), ElementsAre("start Dock"));
}

}  // namespace
}  // namespace grove::fleet
