#include "tests/server/fleet_rig.h"

namespace grove::fleet {
namespace {

class PromptActionTest : public FleetTest {
 protected:
  v1::Report Running(const std::string& leaf, const std::string& more = "") const {
    return ReportOf(robot_, leaf, "state:'RUNNING',answered:true" + more);
  }

  // Drive has been told to stop, and the tick waits at Open, behind a guard on `charge`.
  void WaitForAStop() {
    Launch(std::string("<Fallback>") + kGuardedDrive +
               "<ReactiveSequence><ScriptCondition code='charge > 20'/><Open/></ReactiveSequence>"
               "</Fallback>",
           "values:{Clear:true,charge:50}");
    Set("Clear:false");
    EXPECT_THAT(robot_.Heard(), ElementsAre("start Drive", "halt Drive"));
  }

  FakeRobot& robot_ = Connect("Drive:RESUME Open:PROMPT Lift:PROMPT:RESUME Beep:INSTANT");
};

TEST_F(PromptActionTest, OneThatEndsAtOnceDoesNotRestartItsNeighbour) {
  Load("<ReactiveSequence><Open/><Drive/></ReactiveSequence>");
  Call(&Fleet::Tick);
  Finish(robot_, "Open");
  EXPECT_THAT(robot_.Heard(), ElementsAre("start Open", "start Drive"));
  EXPECT_EQ(robot_.last_start.at("Open").kind(), v1::PROMPT);
  const auto tick = Call(&Fleet::Tick);
  EXPECT_FALSE(tick.ready());
  Finish(robot_, "Open");
  EXPECT_EQ(tick->status(), v1::RUNNING);
  EXPECT_THAT(robot_.Heard(), ElementsAre("start Open"));
}

TEST_F(PromptActionTest, AfterAnsweringRunningItIsALongAction) {
  Load("<ReactiveSequence><Clear/><Open to='{to}'/></ReactiveSequence>",
       "values:{Clear:true,to:1}");
  const auto tick = Call(&Fleet::Tick);
  Say(robot_, ReportOf(robot_, "Open", "state:'RUNNING',progress:{at:1}"));
  EXPECT_FALSE(tick.ready());
  Say(robot_, Running("Open"));
  EXPECT_EQ(tick->status(), v1::RUNNING);
  Advance(5s);
  Set("to:2");
  EXPECT_EQ(TickStatus(), v1::RUNNING);
  EXPECT_EQ(TickStatus("values:{Clear:false}"), v1::FAILURE);
  EXPECT_THAT(robot_.Heard(), ElementsAre("start Open", "update Open", "halt Open"));
}

TEST_F(PromptActionTest, TheSameTickSeesTheOutputsOfItsFirstAnswer) {
  Load("<Parallel><Open gap='{gap}'/><Script code='seen := gap'/></Parallel>", "values:{gap:0}");
  Call(&Fleet::Tick);
  Say(robot_, Running("Open", ",outputs:{gap:3}"));
  EXPECT_EQ(ValueOf("seen"), "3");
}

TEST_F(PromptActionTest, ItWaitsForAnEarlierStopHoweverLong) {
  WaitForAStop();
  Advance(3s);
  EXPECT_THAT(robot_.Heard(), IsEmpty());
  ConfirmHalt(robot_, "Drive");
  EXPECT_THAT(robot_.Heard(), ElementsAre("start Open"));
}

TEST_F(PromptActionTest, ItDoesNotStartUnderANumberThatChangedWhileItWaited) {
  WaitForAStop();
  Set("charge:5");
  ConfirmHalt(robot_, "Drive");
  EXPECT_THAT(robot_.Heard(), IsEmpty());
  EXPECT_EQ(RunState(), v1::RunRecord::FAILED);
}

TEST_F(PromptActionTest, NorUnderOneThatChangedEarlierInItsTick) {
  Launch("<ReactiveSequence><ScriptCondition code='charge > 20'/><Beep/><Open/></ReactiveSequence>",
         "values:{charge:50}");
  Set("charge:5");
  Finish(robot_, "Beep");
  EXPECT_THAT(robot_.Heard(), ElementsAre("start Beep"));
  EXPECT_EQ(RunState(), v1::RunRecord::FAILED);
}

TEST_F(PromptActionTest, AHarmlessChangeCostsOneMoreTick) {
  WaitForAStop();
  Set("charge:49");
  ConfirmHalt(robot_, "Drive");
  EXPECT_THAT(robot_.Heard(), ElementsAre("start Open"));
}

TEST_F(PromptActionTest, ItsStartWaitsForTheDisk) {
  Load("<Open/>");
  disk_stalled_ = true;
  Call(&Fleet::Tick);
  EXPECT_THAT(robot_.Heard(), IsEmpty());
  disk_stalled_ = false;
  RunDisk();
  EXPECT_THAT(robot_.Heard(), ElementsAre("start Open"));
}

TEST_F(PromptActionTest, AGuardHaltsItBeforeItHasAnswered) {
  Launch("<ReactiveSequence><Clear/><Open/></ReactiveSequence>", kClear);
  Set("Clear:false");
  EXPECT_THAT(robot_.Heard(), ElementsAre("start Open", "halt Open"));
}

TEST_F(PromptActionTest, WithNoAnswerItIsHaltedAndOnInterruptDecides) {
  Launch("<Open/>");
  Advance(500ms);
  Say(robot_, Running("Open"));
  ConfirmHalt(robot_, "Open");
  Advance(1s);
  EXPECT_THAT(robot_.Heard(), ElementsAre("start Open", "halt Open"));
  EXPECT_THAT(Waits(), testing::Contains(WaitingFor::DECISION));
}

TEST_F(PromptActionTest, TheHoldOfAnEarlierTickNeitherBarsNorHaltsThem) {
  Launch("<Sequence><Condition ID='Clear'/><Parallel><Open/><Lift/></Parallel></Sequence>");
  EXPECT_THAT(Waits(), ElementsAre(WaitingFor::MISSING_VALUE));
  Set("Clear:true");
  Say(robot_, Running("Open"));
  Say(robot_, Running("Lift"));
  EXPECT_THAT(robot_.Heard(), ElementsAre("start Open", "start Lift"));
  EXPECT_THAT(Waits(), IsEmpty());
}

TEST_F(PromptActionTest, NorDoesThatHoldHaltOneWhoseTickStartsOver) {
  Launch("<ReactiveSequence><Fallback><A/><B/></Fallback><Open/></ReactiveSequence>");
  Set("A:true,B:true");
  Set("A:false");
  Say(robot_, Running("Open"));
  EXPECT_THAT(robot_.Heard(), ElementsAre("start Open"));
  EXPECT_THAT(Waits(), IsEmpty());
}

TEST_F(PromptActionTest, OnceHeldItResumesOnlyAfterAWholeTick) {
  Launch("<Parallel><Lift/><Condition ID='Clear'/></Parallel>");
  Say(robot_, Running("Lift"));
  ConfirmHalt(robot_, "Lift");
  Advance(1s);
  EXPECT_THAT(robot_.Heard(), ElementsAre("start Lift", "halt Lift"));
  Set("Clear:true");
  Advance(1s);
  EXPECT_THAT(robot_.Heard(), ElementsAre("start Lift"));
}

TEST_F(PromptActionTest, ARestartKeepsItsAnswer) {
  Launch("<Open/>");
  Say(robot_, Running("Open"));
  Restart();
  Reconnect(robot_, {ReportOf(robot_, "Open", "state:'RUNNING'")});
  Advance(5s);
  Finish(robot_, "Open");
  EXPECT_THAT(robot_.Heard(), ElementsAre("start Open"));
  EXPECT_EQ(RunState(), v1::RunRecord::SUCCEEDED);
}

TEST_F(PromptActionTest, AHelloBringsAnAnswerThatWasLost) {
  Launch("<Open/>");
  Restart();
  Reconnect(robot_, {Running("Open")});
  Advance(5s);
  EXPECT_THAT(robot_.Heard(), ElementsAre("start Open"));
  EXPECT_THAT(Waits(), IsEmpty());
}

TEST_F(PromptActionTest, AsACleanUpItGetsOneCallAndIsOwedUntilItIsStill) {
  Launch("<TryCatch catch_on_halt='true'><Drive/><Open/></TryCatch>");
  Call(&Fleet::Halt);
  ConfirmHalt(robot_, "Drive");
  Say(robot_, Running("Open"));
  EXPECT_THAT(robot_.Heard(), ElementsAre("start Drive", "halt Drive", "start Open", "halt Open"));
  EXPECT_THAT(Waits(), ElementsAre(WaitingFor::HALT_CONFIRMATION));
  ConfirmHalt(robot_, "Open");
  EXPECT_THAT(Waits(), IsEmpty());
}

TEST_F(PromptActionTest, ItServesACleanUpThatFellDueWhileItsExecutorWasAway) {
  Launch("<TryCatch catch_on_halt='true'><Drive/><Open/></TryCatch>");
  Restart();
  Call(&Fleet::Halt);
  Reconnect(robot_, {ReportOf(robot_, "Drive", "state:'RUNNING'")});
  ConfirmHalt(robot_, "Drive");
  Finish(robot_, "Open");
  EXPECT_THAT(robot_.Heard(), ElementsAre("start Drive", "halt Drive", "start Open"));

  Call(&Fleet::Tick);
  Finish(robot_, "Drive", "status:'FAILURE'");
  const auto tick = Call(&Fleet::Tick);
  Say(robot_, Running("Open"));
  EXPECT_EQ(tick->status(), v1::RUNNING);
  EXPECT_THAT(Waits(), IsEmpty());
}

}  // namespace
}  // namespace grove::fleet
