// Halts that reach a robot and not the store.

#include "tests/server/fleet_rig.h"

namespace grove::fleet {
namespace {

class ForgottenHaltTest : public FleetTest {
 protected:
  // Drive runs, and the disk stalls while an instant action waits to start beside it.
  ForgottenHaltTest() {
    Launch("<Parallel><Drive/><Sequence><Sleep msec='100'/><Beep/></Sequence></Parallel>");
    robot_.Heard();
    disk_stalled_ = true;
    Advance(100ms);
  }

  void ComeBackHalted() {
    Restart();
    v1::Report report = ReportOf(robot_, "Drive", "state:'HALTED',halt_requested:true");
    report.set_halt_unasked(robot_.last_halt.unasked());
    Reconnect(robot_, {report});
  }

  FakeRobot& robot_ = Connect("Drive:RESUME Beep:INSTANT");
};

TEST_F(ForgottenHaltTest, OneThatNoOneAskedForIsAnInterruption) {
  Advance(500ms);
  EXPECT_THAT(robot_.Heard(), ElementsAre("halt Drive"));
  ComeBackHalted();
  EXPECT_THAT(robot_.Heard(), ElementsAre("start Drive"));
}

TEST_F(ForgottenHaltTest, OneByAPauseWaitsForResolve) {
  Call(&Fleet::Pause, "hold_id:'h'");
  EXPECT_THAT(robot_.Heard(), ElementsAre("halt Drive"));
  ComeBackHalted();
  EXPECT_THAT(Waits(), ElementsAre(WaitingFor::DECISION));
}

TEST_F(ForgottenHaltTest, APauseThatFindsTheActionStoppingIsNotLost) {
  Advance(500ms);
  Call(&Fleet::Pause, "hold_id:'h'");
  EXPECT_THAT(robot_.Heard(), ElementsAre("halt Drive", "halt Drive"));
  ComeBackHalted();
  EXPECT_THAT(Waits(), ElementsAre(WaitingFor::DECISION));
}

TEST_F(ForgottenHaltTest, AHaltThatFindsTheActionStoppingIsNotLost) {
  Advance(500ms);
  Call(&Fleet::Halt);
  ComeBackHalted();
  EXPECT_THAT(Waits(), ElementsAre(WaitingFor::DECISION));
}

}  // namespace
}  // namespace grove::fleet
