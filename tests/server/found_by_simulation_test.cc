#include "tests/server/fleet_rig.h"

namespace grove::fleet {
namespace {

using FoundBySimulationTest = FleetTest;

TEST_F(FoundBySimulationTest, AHaltIsConfirmedOnlyOnceTheEndOfItsCleanUpIsStored) {
  FakeRobot& robot = Connect("Drive Stow:INSTANT");
  Launch("<TryCatch catch_on_halt='true'><Drive/><Stow/></TryCatch>");
  const auto halt = Call(&Fleet::Halt);
  ConfirmHalt(robot, "Drive");
  disk_stalled_ = true;
  Finish(robot, "Stow");
  EXPECT_FALSE(halt.ready());

  disk_stalled_ = false;
  RunDisk();
  EXPECT_TRUE(halt->confirmed());
}

TEST_F(FoundBySimulationTest, AHoldAfterARestartDoesNotHideTheHaltOfALostPause) {
  FakeRobot& robot = Connect("Drive:RESUME");
  Launch("<Drive/>");
  disk_stalled_ = true;
  Call(&Fleet::Pause, "hold_id:'door'");
  ASSERT_THAT(robot.Heard(), ElementsAre("start Drive", "halt Drive"));
  Restart();
  Advance(3s);  // Its lease runs out.
  Restart();

  Reconnect(robot, {ReportOf(robot, "Drive", "state:'HALTED',halt_requested:true")});
  EXPECT_THAT(Waits(), ElementsAre(WaitingFor::DECISION));
  EXPECT_THAT(robot.Heard(), IsEmpty());
}

TEST_F(FoundBySimulationTest, ATreeThatQueuesBehindAFailedCommitIsHeld) {
  Connect("Drive");
  Load("<Drive/>");
  disk_stalled_ = true;
  TryLoad("<Drive/>", "tree_id:'ahead'");
  ASSERT_NE(fleet_->TakeBatch(), nullptr);
  Call(&Fleet::Run);
  fleet_->Committed(absl::UnavailableError("disk is full"));
  EXPECT_EQ(Call(&Fleet::GetTree)->state(), v1::Tree::HELD);
}

TEST_F(FoundBySimulationTest, NothingFollowsACleanUpUntilItsEndIsStored) {
  FakeRobot& robot = Connect("Drive Stow:INSTANT");
  Launch("<TryCatch catch_on_halt='true'><Drive/><Stow/></TryCatch>");
  Call(&Fleet::Halt);
  ConfirmHalt(robot, "Drive");
  Call(&Fleet::Run, "run_id:'next'");
  ASSERT_THAT(robot.Heard(), ElementsAre("start Drive", "halt Drive", "start Stow"));
  disk_stalled_ = true;
  Finish(robot, "Stow");
  EXPECT_THAT(robot.Heard(), IsEmpty());

  disk_stalled_ = false;
  RunDisk();
  EXPECT_THAT(robot.Heard(), ElementsAre("start Drive"));
}

}  // namespace
}  // namespace grove::fleet
