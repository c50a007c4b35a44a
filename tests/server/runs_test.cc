#include "tests/server/fleet_rig.h"

namespace grove::fleet {
namespace {

using RunsTest = FleetTest;

TEST_F(RunsTest, RetryingAFinishedRunReturnsItsOutcomeAndMovesNothing) {
  FakeRobot& robot = Connect("Pick");
  Launch("<Pick/>");
  Call(&Fleet::Run, "run_id:'order'");
  Finish(robot, "Pick");
  EXPECT_EQ(Call(&Fleet::Run, "run_id:'order',values:{x:1}")->state(), v1::RunRecord::SUCCEEDED);
  EXPECT_EQ(TickStatus("run_id:'order',values:{x:1}"), v1::SUCCESS);
  EXPECT_THAT(robot.Heard(), ElementsAre("start Pick"));
  EXPECT_EQ(ValueOf("x"), "none");
}

TEST_F(RunsTest, AnotherRunIsRefusedAndItsHaltDoesNothing) {
  Connect("Pick");
  Launch("<Pick/>");
  EXPECT_EQ(Call(&Fleet::Run, "run_id:'other'").code(), Code::kFailedPrecondition);
  EXPECT_EQ(Call(&Fleet::Run).code(), Code::kFailedPrecondition);
  EXPECT_EQ(Call(&Fleet::Tick, "run_id:'other'").code(), Code::kFailedPrecondition);
  Call(&Fleet::Halt, "run_id:'other'");
  EXPECT_EQ(RunState(), v1::RunRecord::ACTIVE);
}

TEST_F(RunsTest, ANewRunIdForgetsWhatAnUnnamedRunRemembers) {
  Load("<SequenceWithMemory><Script code='picks += 1'/><AlwaysFailure/></SequenceWithMemory>",
       "values:{picks:0}");
  TickStatus();
  TickStatus();
  EXPECT_EQ(ValueOf("picks"), "1");
  TickStatus("run_id:'next'");
  EXPECT_EQ(ValueOf("picks"), "2");
}

TEST_F(RunsTest, AFailedRunNamesTheLeafItsCodeAndMessage) {
  FakeRobot& robot = Connect("Pick");
  Launch("<Sequence>\n<Pick name='top shelf'/></Sequence>");
  const auto run = Call(&Fleet::GetRun, "wait:'60s'");
  EXPECT_FALSE(run.ready());
  Finish(robot, "Pick", "status:'FAILURE',error_code:42,error_message:'slipped'");
  EXPECT_EQ(run->state(), v1::RunRecord::FAILED);
  EXPECT_EQ(run->failure().node(), "top shelf");
  EXPECT_EQ(run->failure().line(), 2);
  EXPECT_EQ(run->failure().code(), 42);
  EXPECT_EQ(run->failure().message(), "slipped");
}

TEST_F(RunsTest, AFaultHaltsTheTreeAndSaysWhere) {
  FakeRobot& robot = Connect("Drive");
  Load("<ReactiveSequence>\n<ScriptCondition code='speed * 2 > 1'/><Drive/></ReactiveSequence>");
  TickStatus("values:{speed:1}");
  const auto tick = Call(&Fleet::Tick, "values:{speed:[1]}");
  EXPECT_EQ(tick->status(), v1::FAILURE);
  EXPECT_EQ(tick->fault().line(), 2);
  EXPECT_EQ(RunState(), v1::RunRecord::FAULTED);
  EXPECT_THAT(robot.Heard(), ElementsAre("start Drive", "halt Drive"));
}

TEST_F(RunsTest, TheServerDoesNotTickWhileNothingCanChange) {
  Connect("Drive");
  Launch(kGuardedDrive, kClear);
  Advance(1s);
  const int64_t second = Call(&Fleet::GetTree)->last_tick_time().seconds();
  for (int i = 0; i < 10; ++i) {
    Advance(1s);
    Set("Clear:true,unread:" + std::to_string(i));
  }
  EXPECT_EQ(Call(&Fleet::GetTree)->last_tick_time().seconds(), second);
}

TEST_F(RunsTest, TheServerPollsAQueryAtThePeriod) {
  FakeRobot& robot = Connect("Check:QUERY");
  Load("<KeepRunningUntilFailure><Check/></KeepRunningUntilFailure>");
  Call(&Fleet::Run, "period:'0.2s'");
  Finish(robot, "Check");
  Advance(199ms);
  EXPECT_THAT(robot.Heard(), ElementsAre("start Check"));
  Advance(1ms);
  EXPECT_THAT(robot.Heard(), ElementsAre("start Check"));
}

TEST_F(RunsTest, UnnamedRunsDoNotPushOutNamedOnesAndOldOnesArePruned) {
  limits_.runs = 2;
  Restart();
  Load("<AlwaysSuccess/>");
  for (const char* run : {"run_id:'a'", "run_id:'b'", "run_id:'c'", "", "", "", ""})
    TickStatus(run);
  EXPECT_EQ(store_.rows(store::Table::kRuns).size(), 4U);
  const auto first = Call(&Fleet::ListRuns, "page_size:3");
  EXPECT_EQ(first->runs(0).run_id(), "#7");
  const auto rest = Call(&Fleet::ListRuns, "page_token:'" + first->next_page_token() + "'");
  EXPECT_EQ(rest->runs(0).run_id(), "b");
  EXPECT_EQ(rest->next_page_token(), "");
}

TEST_F(RunsTest, ABatchOfSlowTicksLetsAHaltInBetweenThem) {
  FakeRobot& robot = Connect("Drive");
  Launch("<Drive/>");
  Load("<AlwaysSuccess/>", "tree_id:'u'");
  stopwatch_step_ = kSlice;
  const auto batch = Call(&Fleet::BatchTick, "tree_ids:['u','u','u','u','u','u']");
  Call(&Fleet::Halt);
  EXPECT_THAT(robot.Heard(), ElementsAre("start Drive", "halt Drive"));
  EXPECT_FALSE(batch.ready());
  Advance(1ms);
  EXPECT_EQ(batch->results(5).status(), v1::SUCCESS);
}

TEST_F(RunsTest, ABatchHasAResultForEachTreeAndWaitsForAnswers) {
  FakeRobot& robot = Connect("Check:QUERY");
  Load("<Check/>");
  Load("<AlwaysFailure/>", "tree_id:'u'");
  const auto batch = Call(&Fleet::BatchTick, "tree_ids:['t','missing','u']");
  EXPECT_FALSE(batch.ready());
  Finish(robot, "Check");
  EXPECT_EQ(batch->results(0).status(), v1::SUCCESS);
  EXPECT_EQ(batch->results(1).error().code(), static_cast<int>(Code::kNotFound));
  EXPECT_EQ(batch->results(2).status(), v1::FAILURE);
}

}  // namespace
}  // namespace grove::fleet
