#include "tests/server/fleet_rig.h"

namespace grove::fleet {
namespace {

using v1::RunRecord;

constexpr const char* kDeliver =
    "<root BTCPP_format='4'><BehaviorTree ID='Deliver'>"
    "<Drive to='{station}' speed='{speed}' metres='{metres}'/></BehaviorTree>"
    "<TreeNodesModel><SubTree ID='Deliver'><input_port name='station'/>"
    "<input_port name='speed' default='1'/><output_port name='metres'/></SubTree></TreeNodesModel>"
    "</root>";
constexpr const char* kGuardedDrop =
    "<RetryUntilSuccessful num_attempts='-1'><Fallback>"
    "<ReactiveSequence><Clear/><Drop at='{at}'/></ReactiveSequence>"
    "<ForceFailure><Sleep msec='1000'/></ForceFailure></Fallback></RetryUntilSuccessful>";
constexpr const char* kIrreversibleDrop = "offers:[{leaf:'Drop',irreversible:true}]";

class OrdersTest : public FleetTest {
 protected:
  RunRecord::State StateOf(const std::string& run_id) {
    return Call(&Fleet::GetRun, "run_id:'" + run_id + "'")->state();
  }

  Pending<RunRecord> Queue(const std::string& run_id, const std::string& json = "") {
    return Call(&Fleet::Run, "if_busy:'QUEUE',run_id:'" + run_id + "'," + json);
  }

  std::vector<std::string> Causes() {
    std::vector<std::string> causes;
    const auto run = Call(&Fleet::GetRun);
    for (const v1::Fault& cause : run->causes())
      causes.push_back(cause.node() + ": " + cause.message());
    return causes;
  }
};

TEST_F(OrdersTest, AnUnknownOrMissingInputIsRefusedAndChangesNothing) {
  Load(kDeliver);
  EXPECT_THAT(Call(&Fleet::Run, "inputs:{staton:'a'},values:{x:1}").error(),
              HasSubstr("did you mean station?"));
  EXPECT_THAT(Call(&Fleet::Run, "inputs:{speed:2}").error(), HasSubstr("\"station\" is missing"));
  EXPECT_THAT(Call(&Fleet::ListRuns)->runs(), IsEmpty());
  EXPECT_EQ(ValueOf("x"), "none");
}

TEST_F(OrdersTest, InputsLastForOneRunAndOutputsAreKeptInItsRecord) {
  FakeRobot& robot = Connect("Drive");
  Load(kDeliver, "values:{station:'home'}");
  Call(&Fleet::Run, "run_id:'first',inputs:{station:'a',speed:3}");
  EXPECT_EQ(robot.last_start.at("Drive").inputs().fields().at("to").string_value(), "a");
  Restart();
  Reconnect(robot,
            {ReportOf(robot, "Drive", "state:'FINISHED',status:'SUCCESS',outputs:{metres:12}")});
  const auto first = Call(&Fleet::GetRun);
  EXPECT_EQ(first->inputs().fields().at("speed").number_value(), 3);
  EXPECT_EQ(first->outputs().fields().at("metres").number_value(), 12);
  EXPECT_EQ(first->revision(), Call(&Fleet::GetTree)->revision());
  EXPECT_EQ(ValueOf("station"), "\"home\"");
  EXPECT_EQ(ValueOf("speed"), "1");

  Call(&Fleet::Run, "run_id:'second',inputs:{station:'b'}");
  Load("<Dock/>", "replace:true");
  EXPECT_THAT(Call(&Fleet::GetRun)->outputs().fields(), IsEmpty());
  EXPECT_EQ(ValueOf("station"), "\"home\"");
}

TEST_F(OrdersTest, FreshClearsWhatNodesWroteAndNotWhatClientsDid) {
  Load("<Sequence><Script code='made := 1' _skipIf='again'/><Sleep msec='1'/></Sequence>",
       "values:{again:false}");
  Call(&Fleet::Run);
  Advance(1ms);
  Call(&Fleet::Run, "fresh:true,values:{again:true}");
  EXPECT_EQ(ValueOf("made"), "none");
  EXPECT_EQ(ValueOf("again"), "true");
}

TEST_F(OrdersTest, TheCausesBeginWithTheActionThatARecoveryWasFor) {
  FakeRobot& robot = Connect("Pick Call");
  Launch("<Fallback><Holding/><Pick/><Sequence><Call/><AlwaysFailure/></Sequence></Fallback>",
         "values:{Holding:false}");
  Finish(robot, "Pick", "status:'FAILURE',error_code:7,error_message:'slipped'");
  Restart();
  Reconnect(robot, {ReportOf(robot, "Call", "state:'FINISHED',status:'SUCCESS'")});
  EXPECT_THAT(Causes(), ElementsAre("Pick: slipped",
                                    "Fallback: AlwaysFailure failed while recovering from Pick"));
  EXPECT_EQ(Call(&Fleet::GetRun)->causes(0).code(), 7);
}

TEST_F(OrdersTest, ATimeoutNamesWhatItCutOffAndAnInverterItsChild) {
  Connect("Drive");
  Launch("<Timeout msec='10'><Sequence><Drive/></Sequence></Timeout>");
  Advance(10ms);
  EXPECT_THAT(Causes(), ElementsAre("Drive: was cut off", "Timeout: expired, and cut off Drive"));
  Load("<Inverter><Blocked/></Inverter>", "replace:true,values:{Blocked:true}");
  TickStatus();
  EXPECT_THAT(Causes(), ElementsAre("Blocked: succeeded", "Inverter: Blocked succeeded"));
}

TEST_F(OrdersTest, QueuedRunsGoByPriorityThenArrivalAcrossACrash) {
  FakeRobot& robot = Connect("Drive");
  Launch("<Drive/>");
  EXPECT_EQ(Queue("a")->state(), RunRecord::QUEUED);
  Queue("b");
  Queue("urgent", "priority:1");
  Queue("a");
  EXPECT_EQ(Call(&Fleet::GetRun)->run_id(), "order");
  Restart();
  EXPECT_THAT(Call(&Fleet::GetTree)->queued_run_ids(), ElementsAre("urgent", "a", "b"));
  const auto last = Call(&Fleet::GetRun, "run_id:'b',wait:'60s'");
  Reconnect(robot, {ReportOf(robot, "Drive", "state:'RUNNING'")});
  for (const char* next : {"order", "urgent", "a", "b"}) {
    EXPECT_FALSE(last.ready());
    EXPECT_EQ(robot.last_start.at("Drive").run_id(), next);
    Finish(robot, "Drive");
  }
  EXPECT_EQ(last->state(), RunRecord::SUCCEEDED);
}

TEST_F(OrdersTest, AnUrgentRunHaltsALowerOneAndBeginsOnceThatIsConfirmed) {
  FakeRobot& robot = Connect("Drive");
  Launch("<Drive/>");
  Call(&Fleet::Run, "run_id:'equal',if_busy:'PREEMPT'");
  EXPECT_EQ(StateOf("order"), RunRecord::ACTIVE);
  EXPECT_EQ(Call(&Fleet::Run, "run_id:'urgent',if_busy:'PREEMPT',priority:5")->state(),
            RunRecord::QUEUED);
  EXPECT_EQ(Call(&Fleet::GetRun, "run_id:'order'")->preempted_by(), "urgent");
  EXPECT_EQ(Call(&Fleet::Run, "run_id:'jumps'").code(), Code::kFailedPrecondition);
  EXPECT_EQ(Call(&Fleet::Tick).code(), Code::kFailedPrecondition);
  ConfirmHalt(robot, "Drive");
  EXPECT_EQ(robot.last_start.at("Drive").run_id(), "urgent");
}

TEST_F(OrdersTest, HaltCancelsOneQueuedRunOrEverything) {
  FakeRobot& robot = Connect("Drive");
  Launch("<Drive/>");
  for (const char* run : {"a", "b", "c"}) Queue(run);
  EXPECT_FALSE(Call(&Fleet::Halt, "run_id:'a'")->trees(0).left_alone());
  EXPECT_EQ(StateOf("a"), RunRecord::CANCELLED);
  Call(&Fleet::Halt, "run_id:'order'");
  ConfirmHalt(robot, "Drive");
  EXPECT_EQ(StateOf("b"), RunRecord::ACTIVE);
  Call(&Fleet::Halt);
  ConfirmHalt(robot, "Drive");
  EXPECT_EQ(StateOf("c"), RunRecord::CANCELLED);
  EXPECT_EQ(Call(&Fleet::GetTree)->run_id(), "b");
  EXPECT_EQ(Queue("c")->state(), RunRecord::CANCELLED);
}

TEST_F(OrdersTest, AFullQueueRefusesAndHaltsNothing) {
  limits_.queued_runs = 1;
  Restart();
  Launch("<Drive/>");
  Queue("a");
  EXPECT_THAT(Call(&Fleet::Run, "if_busy:'PREEMPT',priority:9").error(),
              HasSubstr("--max-queued-runs"));
  EXPECT_EQ(StateOf("order"), RunRecord::ACTIVE);
}

TEST_F(OrdersTest, AQueueStandsStillUnderAPauseAndGoesWithAPlainReplace) {
  Launch("<Drive/>");
  Queue("a");
  Call(&Fleet::Pause, "hold_id:'fire'");
  Call(&Fleet::Halt, "run_id:'order'");
  EXPECT_EQ(StateOf("a"), RunRecord::QUEUED);
  Load("<Dock/>", "replace:true");
  EXPECT_EQ(StateOf("a"), RunRecord::CANCELLED);
}

TEST_F(OrdersTest, ADropThatFinishesAsAGuardHaltsItIsNotDoneAgain) {
  FakeRobot& robot = Connect("", kIrreversibleDrop);
  Launch(kGuardedDrop, kClear);
  Set("Clear:false");
  Finish(robot, "Drop", "status:'SUCCESS',outputs:{at:'dock'}");
  Set("Clear:true");
  Restart();
  Reconnect(robot);
  Advance(1s);
  EXPECT_THAT(robot.Heard(), ElementsAre("start Drop", "halt Drop"));
  EXPECT_EQ(RunState(), RunRecord::SUCCEEDED);
  EXPECT_EQ(ValueOf("at"), "\"dock\"");
}

TEST_F(OrdersTest, ADropsResultThatNoTickTookBeforeTheGuardFailedIsKept) {
  FakeRobot& robot = Connect("", kIrreversibleDrop);
  Load(kGuardedDrop, kClear);
  TickStatus();
  Finish(robot, "Drop");
  TickStatus("values:{Clear:false}");
  Advance(1s);
  TickStatus(kClear);
  EXPECT_EQ(TickStatus(), v1::SUCCESS);
  EXPECT_THAT(robot.Heard(), ElementsAre("start Drop"));
}

TEST_F(OrdersTest, ADropThatAGuardCutShortWaitsForResolve) {
  FakeRobot& robot = Connect("", kIrreversibleDrop);
  Launch(kGuardedDrop, kClear);
  Set("Clear:false");
  ConfirmHalt(robot, "Drop");
  Set("Clear:true");
  Advance(5s);
  EXPECT_THAT(robot.Heard(), ElementsAre("start Drop", "halt Drop"));
  EXPECT_EQ(Call(&Fleet::Resolve, "selector:'*',leaf:'Pick',outcome:'RETRY'")->settled_size(), 0);
  EXPECT_EQ(Call(&Fleet::Resolve, "selector:'*',outcome:'RETRY'")->settled_size(), 1);
  EXPECT_THAT(robot.Heard(), ElementsAre("start Drop"));
}

TEST_F(OrdersTest, AnIrreversibleActionRunsAgainOnceTheTreeHasHadItsResult) {
  FakeRobot& robot = Connect("", kIrreversibleDrop);
  Launch("<Repeat num_cycles='2'><Drop/></Repeat>");
  Finish(robot, "Drop");
  EXPECT_THAT(robot.Heard(), ElementsAre("start Drop", "start Drop"));
  EXPECT_THAT(Connect("", "offers:[{leaf:'Drop',irreversible:true,on_interrupt:'RESUME'}]")
                  .closed.ToString(),
              HasSubstr("irreversible requires"));
}

TEST_F(OrdersTest, ResolveBySelectorVouchesForNoUnconfirmedHalt) {
  Connect("Drive");
  Launch("<Drive/>");
  const auto halt = Call(&Fleet::Halt);
  EXPECT_EQ(Call(&Fleet::Resolve, "selector:'*',outcome:'FAILED'")->settled_size(), 0);
  EXPECT_FALSE(halt.ready());
}

TEST_F(OrdersTest, ATreeMayHaveItsTimeoutsLeaveOutTheTimeThatItWasHeld) {
  Launch("<Timeout msec='1000'><Drive/></Timeout>", "freeze_timers_when_held:true");
  Advance(30s);
  Restart();
  Advance(30s);
  Connect("Drive");
  Advance(999ms);
  EXPECT_EQ(RunState(), RunRecord::ACTIVE);
  Advance(1ms);
  EXPECT_EQ(RunState(), RunRecord::FAILED);
}

}  // namespace
}  // namespace grove::fleet
