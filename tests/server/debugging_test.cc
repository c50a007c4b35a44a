#include "tests/server/fleet_rig.h"

namespace grove::fleet {
namespace {

constexpr const char* kFetch =
    "<ReactiveSequence><Condition ID='Clear'/>"
    "<Sequence><Drive/><Script code='n:=1'/><Lift/></Sequence></ReactiveSequence>";

class DebuggingTest : public FleetTest {
 protected:
  void Break(const std::string& node) {
    ASSERT_EQ(Call(&Fleet::SetBreakpoint, "node:'" + node + "'").error(), "");
  }
  void RunTo(const std::string& xml, const std::string& node, const std::string& json = kClear) {
    Load(xml, json);
    Break(node);
    ASSERT_EQ(Call(&Fleet::Run, "run_id:'order'").error(), "");
  }
  // The node that it has stopped before, "stopped" if there is none, or else "free" or "stepping".
  std::string Where() {
    const v1::Debugging debugging = Call(&Fleet::GetTree)->debugging();
    if (debugging.has_stopped_before()) return debugging.stopped_before().node();
    if (debugging.state() == v1::Debugging::STOPPED) return "stopped";
    return debugging.state() == v1::Debugging::STEPPING ? "stepping" : "free";
  }
  std::string GoOn(const std::string& json = "") {
    EXPECT_EQ(Call(&Fleet::Continue, json).error(), "");
    return Where();
  }
  std::string Step() { return GoOn("step:true"); }
};

TEST_F(DebuggingTest, ATreeStopsBeforeTheNodeAndIsHeldUntilContinue) {
  FakeRobot& robot = Connect("Drive Lift");
  RunTo(kFetch, "Lift");
  Finish(robot, "Drive");
  Advance(10s);
  EXPECT_THAT(robot.Heard(), ElementsAre("start Drive"));
  const auto tree = Call(&Fleet::GetTree);
  EXPECT_EQ(tree->state(), v1::Tree::HELD);
  EXPECT_THAT(Waits(), ElementsAre(WaitingFor::BREAKPOINT));
  EXPECT_EQ(tree->waiting_for(0).message(),
            "stopped before Lift (tree.xml:1); Continue or step it");
  EXPECT_EQ(GoOn(), "free");
  EXPECT_THAT(robot.Heard(), ElementsAre("start Lift"));
  Finish(robot, "Lift");
  EXPECT_EQ(RunState(), v1::RunRecord::SUCCEEDED);
}

TEST_F(DebuggingTest, AStepRunsOneLeafAndDoesNotStopAtAGuardThatIsReadAgain) {
  FakeRobot& robot = Connect("Drive Lift");
  RunTo(kFetch, "ReactiveSequence");
  EXPECT_EQ(Step(), "Clear");
  EXPECT_EQ(Step(), "Drive");
  EXPECT_EQ(Step(), "stepping");
  TickStatus();
  EXPECT_THAT(robot.Heard(), ElementsAre("start Drive"));
  Finish(robot, "Drive");
  EXPECT_EQ(Where(), "Script");
  EXPECT_EQ(ValueOf("n"), "none");
  EXPECT_EQ(Step(), "Lift");
  EXPECT_EQ(ValueOf("n"), "1");
  EXPECT_THAT(robot.Heard(), IsEmpty());
}

TEST_F(DebuggingTest, ABreakpointOnAGuardStopsOnceAndDoesNotKeepItFromFailing) {
  FakeRobot& robot = Connect("Drive");
  RunTo(kGuardedDrive, "Clear");
  EXPECT_EQ(Where(), "Clear");
  EXPECT_EQ(GoOn(), "free");
  Set("Clear:false");
  EXPECT_THAT(robot.Heard(), ElementsAre("start Drive", "halt Drive"));
  EXPECT_EQ(RunState(), v1::RunRecord::FAILED);
}

TEST_F(DebuggingTest, ItStepsThroughAGuardOfSeveralNodes) {
  Connect("Drive");
  RunTo("<ReactiveSequence><Sequence><A/><B/><C/></Sequence><Drive/></ReactiveSequence>", "A",
        "values:{A:true,B:true,C:true}");
  EXPECT_EQ(Step(), "B");
  EXPECT_EQ(Step(), "C");
  EXPECT_EQ(Step(), "Drive");
}

TEST_F(DebuggingTest, ALoopStopsEachTimeRound) {
  RunTo("<Repeat num_cycles='2'><Script code='n+=1'/></Repeat>", "Script", "values:{n:0}");
  const std::string first = std::to_string(Call(&Fleet::GetTree)->debugging().stop_number());
  EXPECT_EQ(GoOn("stop_number:" + first), "Script");
  EXPECT_EQ(Call(&Fleet::Continue, "stop_number:" + first).code(), Code::kFailedPrecondition);
  EXPECT_EQ(ValueOf("n"), "1");
  GoOn();
  EXPECT_EQ(RunState(), v1::RunRecord::SUCCEEDED);
}

TEST_F(DebuggingTest, AnActionBesideTheStopIsHaltedAndResumed) {
  FakeRobot& robot = Connect("Drive:RESUME Scan Lift");
  RunTo("<Parallel><Drive/><Sequence><Scan/><Lift/></Sequence></Parallel>", "Lift");
  Finish(robot, "Scan");
  EXPECT_THAT(robot.Heard(), ElementsAre("start Drive", "start Scan", "halt Drive"));
  EXPECT_THAT(robot.last_halt.reason(), HasSubstr("stopped before Lift"));
  GoOn();
  EXPECT_THAT(robot.Heard(), IsEmpty());
  ConfirmHalt(robot, "Drive");
  EXPECT_THAT(robot.Heard(), testing::UnorderedElementsAre("start Drive", "start Lift"));
}

TEST_F(DebuggingTest, APollingBranchBesideTheStopDoesNotMoveIt) {
  FakeRobot& robot = Connect("Lift");
  RunTo("<Parallel><KeepRunningUntilFailure><Clear/></KeepRunningUntilFailure><Lift/></Parallel>",
        "Lift");
  TickStatus();
  EXPECT_EQ(Where(), "Lift");
  GoOn();
  EXPECT_THAT(robot.Heard(), ElementsAre("start Lift"));
}

TEST_F(DebuggingTest, AGuardThatFailsEndsItsBranchAndTheRecoveryWaitsToo) {
  FakeRobot& robot = Connect("Drive Dock");
  RunTo(std::string("<Fallback>") + kGuardedDrive + "<Dock/></Fallback>", "Drive");
  Set("Clear:false");
  EXPECT_EQ(Where(), "Dock");
  GoOn();
  EXPECT_THAT(robot.Heard(), ElementsAre("start Dock"));
}

TEST_F(DebuggingTest, AGuardReachesItsVerdictByAWayThatItHasNotGoneBefore) {
  Connect("Drive");
  RunTo("<ReactiveSequence><Fallback><A/><B/></Fallback><Drive/></ReactiveSequence>", "Drive",
        "values:{A:true,B:false}");
  Set("A:false");
  EXPECT_EQ(RunState(), v1::RunRecord::FAILED);
}

TEST_F(DebuggingTest, AGuardThatIsAQueryIsStillAsked) {
  FakeRobot& robot = Connect("Drive Clear:QUERY");
  RunTo(kGuardedDrive, "Drive", "");
  Finish(robot, "Clear");
  EXPECT_EQ(Where(), "Drive");
  Advance(100ms);
  Finish(robot, "Clear", "status:'FAILURE'");
  EXPECT_EQ(RunState(), v1::RunRecord::FAILED);
}

TEST_F(DebuggingTest, TheQueueWaitsEvenIfAGuardEndsTheRun) {
  FakeRobot& robot = Connect("Drive");
  RunTo(kGuardedDrive, "Drive");
  Call(&Fleet::ClearBreakpoint);
  Call(&Fleet::Run, "run_id:'next',if_busy:'QUEUE',values:{Clear:true}");
  Set("Clear:false");
  EXPECT_EQ(Where(), "stopped");
  EXPECT_EQ(Call(&Fleet::GetRun, "run_id:'next'")->state(), v1::RunRecord::QUEUED);
  GoOn();
  EXPECT_THAT(robot.Heard(), ElementsAre("start Drive"));
}

TEST_F(DebuggingTest, AnOrderThatPreemptsDoesNotMoveTheRobot) {
  FakeRobot& robot = Connect("Drive");
  RunTo(kGuardedDrive, "Drive");
  Call(&Fleet::ClearBreakpoint);
  Call(&Fleet::Run, "run_id:'urgent',if_busy:'PREEMPT',priority:1");
  EXPECT_THAT(robot.Heard(), IsEmpty());
  GoOn();
  EXPECT_EQ(robot.last_start.at("Drive").run_id(), "urgent");
}

TEST_F(DebuggingTest, TimersFreezeAndAResourceIsKept) {
  FakeRobot& robot = Connect("Drive");
  RunTo("<Reserve resource='lift'><Timeout msec='1000'><Drive/></Timeout></Reserve>", "Drive");
  Advance(10s);
  EXPECT_THAT(Call(&Fleet::GetTree)->resources(), ElementsAre("lift"));
  GoOn();
  Advance(999ms);
  EXPECT_THAT(robot.Heard(), ElementsAre("start Drive"));
  Advance(1ms);
  EXPECT_THAT(robot.Heard(), ElementsAre("halt Drive"));
}

TEST_F(DebuggingTest, PauseAndAStopEachLiftOnlyThemselves) {
  FakeRobot& robot = Connect("Drive Lift");
  RunTo(kFetch, "Drive");
  Call(&Fleet::Pause, "hold_id:'h'");
  EXPECT_THAT(Waits(), ElementsAre(WaitingFor::PAUSE, WaitingFor::BREAKPOINT));
  Call(&Fleet::Resume, "hold_id:'h'");
  EXPECT_EQ(Where(), "Drive");
  Call(&Fleet::Pause, "hold_id:'h'");
  GoOn();
  EXPECT_THAT(robot.Heard(), IsEmpty());
  Call(&Fleet::Resume, "hold_id:'h'");
  EXPECT_THAT(robot.Heard(), ElementsAre("start Drive"));
}

TEST_F(DebuggingTest, HaltEndsTheStopAndKeepsTheBreakpoints) {
  Connect("Drive");
  RunTo(kGuardedDrive, "Drive");
  EXPECT_TRUE(Call(&Fleet::Halt)->confirmed());
  EXPECT_EQ(Call(&Fleet::GetTree)->state(), v1::Tree::READY);
  EXPECT_EQ(TickStatus(), v1::RUNNING);
  EXPECT_EQ(Where(), "Drive");
}

TEST_F(DebuggingTest, ACleanUpWaitsForContinue) {
  FakeRobot& robot = Connect("Drive Stow:INSTANT");
  RunTo(
      "<ReactiveSequence><Clear/><TryCatch catch_on_halt='true'><Drive/><Stow/></TryCatch>"
      "</ReactiveSequence>",
      "Drive");
  Set("Clear:false");
  EXPECT_THAT(robot.Heard(), IsEmpty());
  EXPECT_THAT(Call(&Fleet::GetTree)->waiting_for(1).message(), HasSubstr("waits for Continue"));
  GoOn();
  EXPECT_THAT(robot.Heard(), ElementsAre("start Stow"));
}

TEST_F(DebuggingTest, ReplaceKeepsTheStopAndTheBreakpointsThatStillFit) {
  FakeRobot& robot = Connect("Drive Lift Grip");
  RunTo("<Sequence><Drive/><Lift/></Sequence>", "Drive");
  Break("Lift");
  Load("<Sequence><Drive/><Grip/></Sequence>", "replace:true");
  const v1::Debugging debugging = Call(&Fleet::GetTree)->debugging();
  ASSERT_EQ(debugging.breakpoints_size(), 1);
  EXPECT_EQ(debugging.breakpoints(0).node(), "Drive");
  Call(&Fleet::Run);
  EXPECT_EQ(Where(), "Sequence");
  EXPECT_EQ(GoOn(), "Drive");
  EXPECT_THAT(robot.Heard(), IsEmpty());
}

TEST_F(DebuggingTest, UnloadForgetsIt) {
  FakeRobot& robot = Connect("Drive");
  RunTo(kGuardedDrive, "Drive");
  EXPECT_EQ(Call(&Fleet::ListBreakpoints, "selector:'*'")->trees_size(), 1);
  Call(&Fleet::UnloadTree);
  Launch(kGuardedDrive, kClear);
  EXPECT_THAT(Call(&Fleet::ListBreakpoints, "selector:'*'")->trees(), IsEmpty());
  EXPECT_THAT(robot.Heard(), ElementsAre("start Drive"));
}

TEST_F(DebuggingTest, ARobotThatIsLostMeanwhileDoesNotCostAnotherContinue) {
  FakeRobot& robot = Connect("Drive");
  RunTo(kGuardedDrive, "Drive");
  Disconnect(robot);
  Advance(3s);
  EXPECT_EQ(GoOn(), "free");
  EXPECT_THAT(Waits(), ElementsAre(WaitingFor::NO_EXECUTOR));
  Reconnect(robot);
  EXPECT_THAT(robot.Heard(), ElementsAre("start Drive"));
}

TEST_F(DebuggingTest, AStopAndItsBreakpointsSurviveACrash) {
  FakeRobot& robot = Connect("Drive Lift");
  RunTo(kFetch, "Clear");
  Break("Lift");
  Step();
  const uint64_t stop = Call(&Fleet::GetTree)->debugging().stop_number();
  Restart();
  Reconnect(robot);
  EXPECT_EQ(Where(), "Drive");
  EXPECT_THAT(Waits(), ElementsAre(WaitingFor::BREAKPOINT));
  EXPECT_THAT(robot.Heard(), IsEmpty());
  GoOn("stop_number:" + std::to_string(stop));
  Restart();
  Reconnect(robot, {ReportOf(robot, "Drive", "state:'RUNNING'")});
  EXPECT_EQ(Where(), "free");
  Finish(robot, "Drive");
  EXPECT_EQ(Where(), "Lift");
}

TEST_F(DebuggingTest, AStepOnATreeThatRunsStopsItBeforeItsNextLeaf) {
  FakeRobot& robot = Connect("Drive Lift");
  Launch(kFetch, kClear);
  EXPECT_EQ(Step(), "stepping");
  TickStatus();
  EXPECT_THAT(robot.Heard(), ElementsAre("start Drive"));
  Finish(robot, "Drive");
  EXPECT_EQ(Where(), "Script");
}

TEST_F(DebuggingTest, BadRequestsChangeNothing) {
  std::string many;
  for (int i = 0; i < 257; ++i) many += "<Drive/>";
  Load("<Sequence>" + many + "</Sequence>");
  EXPECT_EQ(Call(&Fleet::SetBreakpoint).code(), Code::kInvalidArgument);
  EXPECT_EQ(Call(&Fleet::SetBreakpoint, "node:'Fly'").code(), Code::kNotFound);
  EXPECT_EQ(Call(&Fleet::SetBreakpoint, "node_id:258").code(), Code::kNotFound);
  EXPECT_EQ(Call(&Fleet::SetBreakpoint, "node:'Drive'").code(), Code::kResourceExhausted);
  EXPECT_EQ(Call(&Fleet::SetBreakpoint, "node_id:1,revision:'x'").code(),
            Code::kFailedPrecondition);
  EXPECT_EQ(Call(&Fleet::Continue).code(), Code::kFailedPrecondition);
  EXPECT_FALSE(Call(&Fleet::GetTree)->has_debugging());
}

}  // namespace
}  // namespace grove::fleet
