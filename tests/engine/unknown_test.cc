#include "tests/engine/rig.h"

namespace grove::engine::test {
namespace {

TEST(UnknownTest, AStaleSensorIsNotInvertedIntoPermission) {
  Rig rig("<ReactiveSequence><Inverter><IsEmergency/></Inverter><Drive/></ReactiveSequence>");
  rig.Set("IsEmergency", 0);
  rig.Expire("IsEmergency");

  const TickResult result = rig.Tick();
  EXPECT_EQ(result.end, End::kUnknown);
  EXPECT_EQ(result.status, kRunning);
  EXPECT_EQ(rig.tree.unknown().kind, Unknown::Kind::kExpiredValue);
  EXPECT_EQ(rig.tree.unknown().slot, rig.Slot("IsEmergency"));
  EXPECT_THAT(rig.Calls(), IsEmpty());
}

TEST(UnknownTest, AMissionKeepsItsPlaceWhileItsGuardIsUnknown) {
  Rig rig("<ReactiveSequence><IsSafe/><Sequence><Pick/><Place/></Sequence></ReactiveSequence>");
  rig.Set("IsSafe", 1);
  rig.Tick();
  rig.Finish("Pick");
  rig.Expire("IsSafe");
  EXPECT_EQ(rig.Tick().end, End::kUnknown);

  rig.Set("IsSafe", 1);
  rig.Tick();
  EXPECT_THAT(rig.Calls(), ElementsAre("start Pick", "start Place"));
}

TEST(UnknownTest, AGuardThatStoppedHalfWayIsReadAgainFromItsStart) {
  Rig rig("<ReactiveSequence><Sequence><IsA/><IsB/></Sequence><Drive/></ReactiveSequence>");
  rig.Set("IsA", 1);
  EXPECT_EQ(rig.Tick().end, End::kUnknown);

  rig.Set("IsA", 0);
  rig.Set("IsB", 1);
  EXPECT_EQ(rig.Tick().status, kFailure);
  EXPECT_THAT(rig.Calls(), IsEmpty());
}

TEST(UnknownTest, WhatRanBeforeTheStopIsNotRunTwice) {
  for (const std::string xml : {
           "<Sequence><Script code='n += 1'/><IsLate/></Sequence>",
           "<ReactiveSequence><Sequence><Script code='n += 1'/><IsLate/></Sequence>"
           "<AlwaysSuccess/></ReactiveSequence>",
           "<Parallel><Script code='n += 1'/><IsLate/></Parallel>",
       }) {
    Rig rig(xml);
    rig.Set("n", 0);
    rig.Tick();
    rig.Tick();
    rig.Set("IsLate", 1);
    EXPECT_EQ(rig.Tick().status, kSuccess) << xml;
    EXPECT_EQ(rig.Get("n"), "1") << xml;
  }
}

TEST(UnknownTest, AReactiveNodeKeepsAnActionsResultUntilItCanGoOn) {
  Rig rig("<ReactiveSequence><Pick _post='n += 1'/><IsLate/></ReactiveSequence>");
  rig.Set("n", 0);
  rig.Tick();
  rig.Finish("Pick");
  rig.Tick();
  rig.Tick();
  rig.Set("IsLate", 1);
  EXPECT_EQ(rig.Tick().status, kSuccess);
  EXPECT_THAT(rig.Calls(), ElementsAre("start Pick"));
  EXPECT_EQ(rig.Get("n"), "1");
}

TEST(UnknownTest, NeitherALoopsItemNorAnUpdateIsLost) {
  Rig rig(
      "<SkipUnlessUpdated entry='order'><LoopInt queue='7;8' value='{stop}'>"
      "<Drive to='{stop}'/></LoopInt></SkipUnlessUpdated>");
  rig.Set("order", 1);
  rig.offers["Drive"] = LeafKind::kUnbound;
  rig.Tick();
  rig.Tick();
  rig.offers.clear();
  rig.Tick();
  EXPECT_THAT(rig.Calls(), ElementsAre("start Drive to=7"));
}

TEST(UnknownTest, ATimeoutBoundsTheWait) {
  Rig rig("<Timeout msec='100'><IsLate/></Timeout>");
  rig.Tick();
  rig.Advance(milliseconds(99));
  EXPECT_EQ(rig.Tick().end, End::kUnknown);
  rig.Advance(milliseconds(1));
  EXPECT_EQ(rig.Tick().status, kFailure);
}

TEST(UnknownTest, AnExpiredInputStopsALeafButNotItsResult) {
  Rig rig("<Drive to='{goal}' via='{never}'/>");
  rig.Set("goal", 1);
  rig.Expire("goal");
  EXPECT_EQ(rig.Tick().end, End::kUnknown);
  rig.Set("goal", 2);
  rig.Tick();
  EXPECT_THAT(rig.Calls(), ElementsAre("start Drive to=2"));

  rig.Expire("goal");
  EXPECT_EQ(rig.Tick().end, End::kUnknown);
  rig.Finish("Drive");
  EXPECT_THAT(rig.ExpiredKeys(), IsEmpty());
  EXPECT_EQ(rig.Tick().status, kSuccess);
}

TEST(UnknownTest, InAPostconditionItIsAFault) {
  Rig rig("<Parallel><Drive/><AlwaysSuccess _post='a := never'/></Parallel>");
  const TickResult result = rig.Tick();
  EXPECT_EQ(result.end, End::kFault);
  EXPECT_EQ(result.status, kFailure);
  EXPECT_EQ(rig.tree.fault().node, rig.Find("AlwaysSuccess"));
  EXPECT_EQ(rig.tree.fault().message, "_post reads the key \"never\", which has no value");
  EXPECT_THAT(rig.Calls(), ElementsAre("start Drive", "halt Drive"));
  EXPECT_EQ(rig.last_cause.kind, DropCause::Kind::kFault);
}

TEST(ExpiredInputsTest, NamesWhatTheNextTickWouldReadAgain) {
  for (const std::string xml : {
           "<ReactiveSequence><IsA/><Drive/></ReactiveSequence>",
           "<ReactiveSequence><Sequence><AlwaysSuccess/><IsA/></Sequence><Drive/></"
           "ReactiveSequence>",
           "<ReactiveSequence><ScriptCondition code='IsA > 0'/><Drive/></ReactiveSequence>",
           "<WhileDoElse><IsA/><Drive/></WhileDoElse>",
           "<PipelineSequence><IsA/><Drive/></PipelineSequence>",
           "<Parallel><KeepRunningUntilFailure><IsA/></KeepRunningUntilFailure><Drive/></Parallel>",
           "<Parallel success_count='2'><Beep _skipIf='IsA'/><Drive/></Parallel>",
           "<Sequence _while='IsA'><Drive/></Sequence>",
           "<Switch2 variable='{IsA}' case_1='1'><Drive/><Dock/><Dock/></Switch2>",
           "<Drive speed='{IsA}'/>",
       }) {
    Rig rig(xml);
    rig.Set("IsA", 1);
    rig.Tick();
    EXPECT_THAT(rig.ExpiredKeys(), IsEmpty()) << xml;
    rig.Expire("IsA");
    EXPECT_THAT(rig.ExpiredKeys(), ElementsAre("IsA")) << xml;
    rig.tree = *Tree::Restore(rig.program, rig.tree.Save());
    EXPECT_THAT(rig.ExpiredKeys(), ElementsAre("IsA")) << xml;
    EXPECT_EQ(rig.Tick().end, End::kUnknown) << xml;
  }
}

TEST(ExpiredInputsTest, LeavesOutWhatHasBeenPassedOrWasNotTaken) {
  for (const std::string xml : {
           "<Sequence><IsA/><Drive/></Sequence>",
           "<IfThenElse><IsA/><Drive/></IfThenElse>",
           "<Parallel><IsA/><Drive/></Parallel>",
           "<Precondition if='IsA'><Drive/></Precondition>",
           "<Drive _skipIf='!IsA'/>",
           "<Delay delay_msec='{IsA}'><Drive/></Delay>",
           "<ReactiveSequence><Fallback><AlwaysSuccess/><IsA/></Fallback>"
           "<Sequence><IsA/><Drive/></Sequence></ReactiveSequence>",
       }) {
    Rig rig(xml);
    rig.Set("IsA", 1);
    rig.Tick();
    rig.Expire("IsA");
    EXPECT_THAT(rig.ExpiredKeys(), IsEmpty()) << xml;
    EXPECT_EQ(rig.Tick().end, End::kFinished) << xml;
  }
}

TEST(LeafKindTest, AnOfferDecidesBeforeAKeyAndIsThenFixed) {
  Rig rig("<Drive/>");
  rig.Set("Drive", 1);
  EXPECT_EQ(rig.Tick().status, kRunning);
  rig.tree.Halt(rig.now, rig);

  rig.offers["Drive"] = LeafKind::kQuery;
  EXPECT_EQ(rig.Tick().end, End::kUnknown);
  EXPECT_EQ(rig.tree.unknown().kind, Unknown::Kind::kNoExecutor);
  EXPECT_EQ(rig.tree.leaf_kind(0), LeafKind::kAction);
}

TEST(LeafKindTest, AKeyNeverServesADeclaredAction) {
  Rig rig("<Action ID='IsOdd'/>");
  rig.Set("IsOdd", 1);
  EXPECT_EQ(rig.Tick().end, End::kUnknown);
  EXPECT_EQ(rig.tree.unknown().slot, kNoSlot);
}

TEST(LeafKindTest, ADeclaredConditionWaitsForItsKey) {
  Rig rig("<Condition ID='IsSafe'/>");
  rig.Tick();
  EXPECT_EQ(rig.tree.unknown().kind, Unknown::Kind::kMissingValue);
  EXPECT_TRUE(rig.tree.WasRead(rig.Slot("IsSafe")));
  rig.SetText("IsSafe", "maybe");
  EXPECT_EQ(rig.Tick().end, End::kFault);
  EXPECT_TRUE(rig.tree.IsCondition(rig.Slot("IsSafe")));
}

}  // namespace
}  // namespace grove::engine::test
