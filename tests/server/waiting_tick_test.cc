#include "tests/server/fleet_rig.h"

namespace grove::fleet {
namespace {

class WaitingTickTest : public FleetTest {
 protected:
  // Drive runs, and a second tick waits for Check.
  Pending<v1::TickResponse> WaitBesideDrive() {
    Load("<ReactiveSequence><Clear/><Check speed='{speed}'/><Drive/></ReactiveSequence>",
         "values:{Clear:true,speed:1}");
    Call(&Fleet::Tick);
    Finish(robot_, "Check");
    EXPECT_THAT(robot_.Heard(), ElementsAre("start Check", "start Drive"));
    Pending<v1::TickResponse> tick = Call(&Fleet::Tick);
    EXPECT_THAT(robot_.Heard(), ElementsAre("start Check"));
    EXPECT_FALSE(tick.ready());
    return tick;
  }

  FakeRobot& robot_ = Connect("Drive:RESUME Dock Check:QUERY Beep:INSTANT");
};

TEST_F(WaitingTickTest, AQueryDoesNotRestartTheActionBesideItOrTouchTheDisk) {
  const auto tick = WaitBesideDrive();
  const int commits = store_.commits;
  Finish(robot_, "Check");
  EXPECT_EQ(tick->status(), v1::RUNNING);
  EXPECT_THAT(robot_.Heard(), IsEmpty());
  EXPECT_EQ(store_.commits, commits);
}

TEST_F(WaitingTickTest, NoAnswerHoldsTheTreeAndALateOneIsDiscarded) {
  const auto tick = WaitBesideDrive();
  Advance(500ms);
  EXPECT_EQ(tick->waiting_for(0).kind(), WaitingFor::NO_ANSWER);
  EXPECT_THAT(robot_.Heard(), ElementsAre("halt Drive"));
  const v1::Report late = ReportOf(robot_, "Check", "state:'FINISHED',status:'FAILURE'");
  const auto next = Call(&Fleet::Tick);
  Say(robot_, late);
  EXPECT_FALSE(next.ready());
}

TEST_F(WaitingTickTest, AFlippedConditionDropsIt) {
  const auto tick = WaitBesideDrive();
  Set("Clear:false");
  EXPECT_EQ(tick->status(), v1::RUNNING);
  EXPECT_EQ(TickStatus(), v1::FAILURE);
}

TEST_F(WaitingTickTest, HaltDropsItAndThoseQueuedBehindIt) {
  const auto tick = WaitBesideDrive();
  const auto queued = Call(&Fleet::Tick);
  Call(&Fleet::Halt);
  EXPECT_EQ(tick->status(), v1::IDLE);
  EXPECT_EQ(queued->status(), v1::IDLE);
  EXPECT_THAT(robot_.Heard(), ElementsAre("halt Drive"));
}

TEST_F(WaitingTickTest, TheQueueBehindItIsBounded) {
  WaitBesideDrive();
  for (size_t i = 0; i < limits_.queued_ticks; ++i) EXPECT_FALSE(Call(&Fleet::Tick).ready());
  EXPECT_EQ(Call(&Fleet::Tick, "values:{speed:9}").code(), Code::kResourceExhausted);
  EXPECT_EQ(ValueOf("speed"), "1");
}

TEST_F(WaitingTickTest, OtherWritesApplyAfterItAndAreStoredMeanwhile) {
  Load("<Sequence><Check/><Script code='seen := speed'/></Sequence>", "values:{speed:1}");
  Call(&Fleet::Tick);
  Set("speed:2");
  Finish(robot_, "Check");
  EXPECT_EQ(ValueOf("seen"), "1");
  Call(&Fleet::Tick);
  Set("speed:3");
  Restart();
  EXPECT_EQ(ValueOf("speed"), "3");
}

TEST_F(WaitingTickTest, ItDoesNotGoOnToReadAGuardsOldValue) {
  Load("<Sequence><Check/><Clear/><Beep/></Sequence>", kClear);
  const auto tick = Call(&Fleet::Tick);
  Set("Clear:false");
  Finish(robot_, "Check");
  EXPECT_EQ(tick->status(), v1::FAILURE);
}

TEST_F(WaitingTickTest, AFastFeedDoesNotStarveAStart) {
  Launch("<ReactiveSequence><Check speed='{speed}'/><Drive/></ReactiveSequence>",
         "values:{speed:0}");
  for (const char* reading : {"speed:1", "speed:2"}) {
    Set(reading);
    Finish(robot_, "Check");
  }
  EXPECT_THAT(robot_.Heard(), testing::Contains("start Drive"));
}

TEST_F(WaitingTickTest, ASlowInstantActionRunsOnceAndKeepsItsResult) {
  Launch("<Sequence><Beep/><Dock/></Sequence>");
  Advance(3s);
  Finish(robot_, "Beep");
  EXPECT_THAT(robot_.Heard(), ElementsAre("start Beep", "halt Beep", "start Dock"));
}

TEST_F(WaitingTickTest, AnInstantActionWaitsForAHaltAndAQueryDoesNot) {
  Launch(
      "<Fallback><ReactiveSequence><Clear/><Drive/></ReactiveSequence>"
      "<Sequence><Check/><Beep/></Sequence></Fallback>",
      kClear);
  Set("Clear:false");
  Finish(robot_, "Check");
  Advance(2s);
  EXPECT_THAT(robot_.Heard(), ElementsAre("start Drive", "halt Drive", "start Check"));
  ConfirmHalt(robot_, "Drive");
  EXPECT_THAT(robot_.Heard(), ElementsAre("start Beep"));
}

TEST_F(WaitingTickTest, AnActionWhoseGuardNoTickCanReachIsHalted) {
  Launch(
      "<Parallel><Sequence><ForceSuccess><Timeout msec='100'><Dock/></Timeout></ForceSuccess>"
      "<Beep/></Sequence><ReactiveSequence><Clear/><Drive/></ReactiveSequence></Parallel>",
      kClear);
  Advance(100ms);
  Set("Clear:false");
  EXPECT_THAT(robot_.Heard(), ElementsAre("start Dock", "start Drive", "halt Dock"));
  Advance(500ms);
  EXPECT_THAT(robot_.Heard(), ElementsAre("halt Drive"));
}

TEST_F(WaitingTickTest, TwoLongActionsInAReactiveNodeAreWarnedOf) {
  Launch("<ReactiveSequence><Dock/><Drive/></ReactiveSequence>");
  Finish(robot_, "Dock");
  EXPECT_THAT(Call(&Fleet::GetTree)->events(),
              testing::Contains(
                  testing::Property(&v1::Event::message, HasSubstr("offer Dock as a query"))));
}

}  // namespace
}  // namespace grove::fleet
