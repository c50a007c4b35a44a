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

}  // namespace
}  // namespace grove::fleet
