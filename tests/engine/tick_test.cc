#include <cmath>

#include "grove/engine/internal/text.h"
#include "tests/engine/exerciser.h"
#include "tests/engine/rig.h"

namespace grove::engine::test {
namespace {

TEST(TickTest, ASteadyTickChangesNothingAndCallsNoOne) {
  Rig rig(
      "<ReactiveSequence><Sequence><IsA/><Script code='n := 1'/></Sequence>"
      "<Timeout msec='50'><Drive/></Timeout></ReactiveSequence>");
  rig.Set("IsA", 1);
  EXPECT_TRUE(rig.Tick().changed);
  rig.Calls();
  rig.shows = rig.writes = 0;

  const TickResult result = rig.Tick();
  EXPECT_FALSE(result.changed);
  EXPECT_FALSE(result.again);
  EXPECT_THAT(rig.Calls(), IsEmpty());
  EXPECT_EQ(rig.shows + rig.writes, 0);
  EXPECT_EQ(rig.tree.next_deadline(), rig.now + milliseconds(50));
}

TEST(TickTest, AQueryPollsWithoutRestartingTheActionBesideIt) {
  Rig rig("<ReactiveSequence><Inverter><AskBlocked/></Inverter><Drive/></ReactiveSequence>");
  EXPECT_EQ(rig.Tick().end, End::kWaiting);
  rig.Reply(kFailure);
  rig.Tick();
  const TickResult result = rig.Reply(kFailure);
  EXPECT_FALSE(result.changed);
  EXPECT_TRUE(result.again);
  EXPECT_THAT(rig.Calls(), ElementsAre("start AskBlocked", "start Drive", "start AskBlocked"));

  rig.Tick();
  EXPECT_EQ(rig.Reply(kSuccess).status, kFailure);
  EXPECT_EQ(rig.last_cause.kind, DropCause::Kind::kPreempted);
  EXPECT_EQ(rig.last_cause.node, rig.Find("AskBlocked"));
}

TEST(TickTest, ADroppedQueryIsAskedAgainEvenIfItWasAnswered) {
  Rig rig("<AskDoor/>");
  rig.Tick();
  rig.Finish("AskDoor");
  rig.tree.DropTick();
  EXPECT_EQ(rig.Tick().end, End::kWaiting);
  EXPECT_THAT(rig.Calls(), ElementsAre("start AskDoor", "start AskDoor"));
}

TEST(TickTest, ADroppedInstantActionStaysBegun) {
  Rig rig("<Sequence><SayHello/><Drive/></Sequence>");
  rig.Tick();
  rig.tree.DropTick();
  EXPECT_EQ(rig.Tick().end, End::kWaiting);
  rig.tree.DropTick();
  rig.Finish("SayHello");
  EXPECT_EQ(rig.Tick().end, End::kFinished);
  EXPECT_THAT(rig.Calls(), ElementsAre("start SayHello", "start Drive"));
}

TEST(TickTest, AnEndlessRetryReturnsAfterAHundredTraversals) {
  for (const std::string format : {"3", "4"}) {
    Rig rig(
        Document("<RetryUntilSuccessful num_attempts='-1'><AlwaysFailure _post='n += 1'/>"
                 "</RetryUntilSuccessful>",
                 "", format));
    rig.Set("n", 0);
    EXPECT_EQ(rig.Tick().status, kRunning);
    EXPECT_EQ(rig.Get("n"), "100");
  }
}

TEST(TickTest, ALoopThatNeverYieldsIsCutShortAndCarriesOn) {
  Rig rig(
      "<RecoveryNode number_of_retries='150000'><AlwaysFailure/><Script code='n += 1'/>"
      "</RecoveryNode>");
  rig.Set("n", 0);
  TickResult result = rig.Tick();
  EXPECT_EQ(result.status, kRunning);
  while (result.status == kRunning && result.again) result = rig.Tick();
  EXPECT_EQ(result.status, kFailure);
  EXPECT_EQ(rig.Get("n"), "150000");
}

TEST(TickTest, TooMuchWorkInOneTraversalIsAFault) {
  std::string xml = "<Sequence>";
  for (int i = 0; i < 3000; ++i) xml += "<Script code='t := s .. s'/>";
  Rig rig(xml + "</Sequence>");
  rig.SetText("s", std::string(30'000, 'x'));
  EXPECT_EQ(rig.Tick().end, End::kFault);
  EXPECT_THAT(rig.tree.fault().message, HasSubstr("too much work"));
}

TEST(TickTest, KeysMadeUpAtRunTimeAreBounded) {
  Rig rig(R"(<Repeat num_cycles="-1"><Sequence><Script code="n += 1; name := 'k' .. n"/>
             <SetBlackboard output_key="{name}" value="x"/></Sequence></Repeat>)");
  rig.Set("n", 0);
  for (int i = 0; i < 10; ++i) ASSERT_EQ(rig.Tick().status, kRunning);
  EXPECT_EQ(rig.Get("k1000"), "x");
  EXPECT_EQ(rig.Tick().end, End::kFault);
}

TEST(TickTest, AnOutputThatIsNotFiniteIsAFaultAndWritesNothing) {
  Rig rig("<Measure a='{a}' b='{b}'/>");
  rig.Tick();
  rig.Finish("Measure", kSuccess, {{"a", Value::Number(1)}, {"b", Value::Number(NAN)}});
  EXPECT_EQ(rig.Tick().end, End::kFault);
  EXPECT_EQ(rig.Get("a"), "none");
}

TEST(TickTest, TheLastFailureIsTheLeafOrTheNodeThatFailedByItself) {
  const std::map<std::string, std::string> blamed = {
      {"<ReactiveFallback><IsOff/><AlwaysFailure/></ReactiveFallback>", "AlwaysFailure"},
      {"<ParallelAll><IsOff/><AlwaysSuccess/></ParallelAll>", "IsOff"},
      {"<TryCatch><IsOff/><AlwaysSuccess/></TryCatch>", "IsOff"},
      {"<Inverter><Fallback><IsOff/><AlwaysSuccess/></Fallback></Inverter>", "Inverter"}};
  for (const auto& [xml, type] : blamed) {
    Rig rig(xml);
    rig.Set("IsOff", 0);
    EXPECT_EQ(rig.Tick().status, kFailure);
    EXPECT_EQ(rig.tree.last_failure(), rig.Find(type)) << xml;
  }
}

TEST(TickTest, AFinishedRunStaysOnShowUntilTheNextTick) {
  Rig rig("<Sequence><Pick/><AlwaysFailure/></Sequence>");
  rig.Tick();
  rig.Finish("Pick");
  rig.Tick();
  EXPECT_EQ(rig.tree.shown(1), kSuccess);
  EXPECT_EQ(rig.tree.shown(2), kFailure);
  rig.Tick();
  EXPECT_EQ(rig.tree.shown(1), kRunning);
  EXPECT_EQ(rig.tree.shown(2), kIdle);
}

TEST(TimerTest, ATimeoutHaltsWithNoTickAndDropsAWaitingOne) {
  Rig rig("<Timeout msec='100'><Parallel><Drive/><AskDoor/></Parallel></Timeout>");
  EXPECT_EQ(rig.Tick().end, End::kWaiting);
  EXPECT_EQ(rig.tree.next_deadline(), rig.now + milliseconds(100));
  rig.Calls();
  rig.Advance(milliseconds(100));
  EXPECT_THAT(rig.Calls(), ElementsAre("halt Drive"));
  EXPECT_EQ(rig.last_cause.kind, DropCause::Kind::kTimeout);
  EXPECT_EQ(rig.tree.waiting_at(), kNoNode);
  EXPECT_EQ(rig.tree.next_deadline(), kNever);
  EXPECT_EQ(rig.Tick().status, kFailure);
}

TEST(TimerTest, ARateControllerSaysWhenItIsNextDue) {
  Rig rig(
      "<PipelineSequence><RateController hz='4'><AlwaysSuccess/></RateController><Drive/>"
      "</PipelineSequence>");
  rig.Tick();
  EXPECT_EQ(rig.tree.next_deadline(), rig.now + milliseconds(250));
  rig.Advance(milliseconds(300));
  rig.Tick();
  EXPECT_EQ(rig.tree.next_deadline(), rig.now + milliseconds(250));
}

TEST(HaltTest, CompletesDespiteFailingScriptsAndOnlyOnce) {
  Rig rig("<Parallel _onHalted='n := 1'><Drive _onHalted='x := 1 / 0'/><Scan/></Parallel>");
  rig.Tick();
  rig.Calls();
  rig.tree.Halt(rig.now, rig);
  rig.tree.Halt(rig.now, rig);
  EXPECT_THAT(rig.Calls(), ElementsAre("halt Drive", "halt Scan"));
  EXPECT_EQ(rig.Get("n"), "1");
  EXPECT_EQ(rig.Tick().end, End::kFinished);
}

TEST(HaltTest, AFaultWithinAHaltIsReportedOnceTheHaltIsDone) {
  Rig rig(
      "<Sequence><Parallel _while='go' _onHalted='n := 1'><Drive _onHalted='x := 1 / 0'/>"
      "</Parallel><Dock/></Sequence>");
  rig.Set("go", 1);
  rig.Tick();
  rig.Set("go", 0);
  EXPECT_EQ(rig.Tick().end, End::kFault);
  EXPECT_THAT(rig.tree.fault().message, HasSubstr("division by zero"));
  EXPECT_THAT(rig.Calls(), ElementsAre("start Drive", "halt Drive"));
  EXPECT_EQ(rig.Get("n"), "1");
}

TEST(HaltTest, ACatchBranchStopsAtItsFirstUnansweredLeaf) {
  Rig rig(
      "<TryCatch catch_on_halt='true'><Drive/><Sequence><SayStop/><Dock/></Sequence></TryCatch>");
  rig.Tick();
  rig.tree.Halt(rig.now, rig);
  EXPECT_THAT(rig.Calls(), ElementsAre("start Drive", "halt Drive", "start SayStop"));
  EXPECT_EQ(rig.tree.waiting_at(), kNoNode);
}

TEST(HaltTest, MemorySurvivesAHaltButNotForget) {
  Rig rig("<SequenceWithMemory><Pick/><Place/></SequenceWithMemory>");
  rig.Tick();
  rig.Finish("Pick");
  rig.Tick();
  rig.tree.Halt(rig.now, rig);
  rig.Calls();
  rig.Tick();
  rig.tree.Halt(rig.now, rig);
  rig.tree.Forget();
  rig.Tick();
  EXPECT_THAT(rig.Calls(), ElementsAre("start Place", "halt Place", "start Pick"));
}

// These names are a stored format.
TEST(SnapshotTest, NamesEverythingByPathAndKey) {
  Rig rig(Document(
      "<Sequence><AlwaysSuccess/><Timeout msec='5'><SubTree ID='Job' "
      "q='3;4'/></Timeout></Sequence>",
      "<BehaviorTree ID='Job'><LoopInt queue='{q}' value='{v}'><Drive/></LoopInt></BehaviorTree>"));
  rig.Expire("pose");
  rig.Tick();
  rig.Finish("Drive", kFailure, {{"code", Value::Number(7)}});
  EXPECT_EQ(Dump(rig.tree.Save()),
            "/ RUNNING child=1\n"
            "/1 RUNNING deadline=5000000\n"
            "/1/0 RUNNING\n"
            "/1/0/0 RUNNING taken=1 busy=1 queue=a list\n"
            "/1/0/0/0 RUNNING result=FAILURE code=the number 7\n"
            "key /1/0:v the number 3\n"
            "key :pose expired\n"
            "leaf Drive 2\n");
}

TEST(SnapshotTest, OneThatDoesNotFitIsDataLoss) {
  const Rig rig("<Sequence><Drive/><Dock/></Sequence>");
  const std::vector<std::pair<std::string, LeafKind>> drive = {{"Drive", LeafKind::kAction}};
  const std::vector<Snapshot> misfits = {
      {.nodes = {{"/2", kRunning}}},
      {.nodes = {{.path = "/", .status = kRunning, .counters = {{"child", 2}}}}},
      {.nodes = {{.path = "/", .status = kRunning, .counters = {{"deadline", 1}}}}},
      {.nodes = {{"/", kRunning}, {"/0", kRunning}}},
      {.nodes = {{"/0", kRunning}}, .leaf_kinds = drive},
      {.entries = {{"/0", "key", Value()}}},
      {.leaf_kinds = {{"Fly", LeafKind::kAction}}}};
  for (const Snapshot& snapshot : misfits) {
    EXPECT_EQ(Tree::Restore(rig.program, snapshot).status().code(), absl::StatusCode::kDataLoss)
        << Dump(snapshot);
  }
}

TEST(ValueTest, ComparesByKindAndContent) {
  const std::string long_text(40, 'x');
  EXPECT_EQ(Value::Text(long_text), Value::Text(long_text));
  EXPECT_NE(Value::Text("x"), Value::Text(long_text));
  EXPECT_NE(Value::Text(long_text), Value::Text(""));
  EXPECT_NE(Value::Bool(true), Value::Number(1));
  EXPECT_EQ(Value::Object({{"b", Value()}, {"a", Value::List({Value::Number(1)})}}),
            Value::Object({{"a", Value::List({Value::Number(1)})}, {"b", Value()}}));
}

TEST(RestoreTest, AFaultInATimersHaltSurvives) {
  Rig rig(
      "<ForceSuccess><Timeout msec='5'><Drive _onHalted='x := 1 / 0'/></Timeout></ForceSuccess>");
  rig.Tick();
  rig.Advance(milliseconds(5));
  rig.tree = Tree::Restore(rig.program, rig.tree.Save()).value();
  EXPECT_EQ(rig.Tick().end, End::kFault);
  EXPECT_EQ(rig.tree.fault().node, rig.Find("Drive"));
  EXPECT_THAT(rig.tree.fault().message, HasSubstr("_onHalted, column 8: division by zero"));
  rig.tree = Tree::Restore(rig.program, rig.tree.Save()).value();
  EXPECT_EQ(rig.Tick().end, End::kFinished);
}

TEST(RestoreTest, TheLeafThatFailedIsStillNamedOnceItsCatchHasRun) {
  Rig rig("<TryCatch><Pick/><Retreat/></TryCatch>");
  rig.Tick();
  rig.Finish("Pick", kFailure);
  rig.Tick();
  rig.tree = Tree::Restore(rig.program, rig.tree.Save()).value();
  rig.Finish("Retreat");
  EXPECT_EQ(rig.Tick().status, kFailure);
  EXPECT_EQ(rig.tree.last_failure(), rig.Find("Pick"));
}

TEST(RestoreTest, ASaveDuringAWaitKeepsWhatADroppedTickWould) {
  for (const std::string type : {"RateController", "DistanceController"}) {
    Rig rig(internal::Cat("<PipelineSequence><", type, "><AskPlan/></", type,
                          "><Drive/></PipelineSequence>"));
    rig.offers[type] = LeafKind::kQuery;
    for (TickResult result = rig.Tick(); result.end == End::kWaiting;) result = rig.Reply();
    rig.Advance(milliseconds(100));
    rig.tree = Tree::Restore(rig.program, rig.tree.Save()).value();
    ASSERT_EQ(rig.Tick().end, End::kWaiting);
    const std::string saved = Dump(rig.tree.Save());
    rig.tree.DropTick();
    EXPECT_EQ(Dump(rig.tree.Save()), saved) << type;
  }
}

}  // namespace
}  // namespace grove::engine::test
