#include "tests/server/fleet_rig.h"

namespace grove::fleet {
namespace {

using RobotsTest = FleetTest;

TEST_F(RobotsTest, ADeadExecutorIsNoticedAndTheOthersActionsAreHalted) {
  FakeRobot& arm = Connect("Lift");
  FakeRobot& base = Connect("Drive");
  Launch("<Parallel><Lift/><Drive/></Parallel>");
  arm.silent = true;
  Advance(1999ms);
  EXPECT_THAT(base.Heard(), ElementsAre("start Drive"));
  Advance(1ms);
  EXPECT_THAT(base.Heard(), ElementsAre("halt Drive"));
  EXPECT_THAT(Waits(), testing::Contains(WaitingFor::LOST_EXECUTOR));
  EXPECT_EQ(arm.closed.code(), Code::kUnavailable);
  EXPECT_TRUE(Call(&Fleet::ListExecutors)->executors(0).lost());
}

TEST_F(RobotsTest, AnIdleExecutorIsForgottenWithItsLease) {
  Disconnect(Connect("Drive"));
  Advance(2s);
  EXPECT_THAT(Call(&Fleet::ListExecutors)->executors(), IsEmpty());
  Launch("<Drive/>");
  EXPECT_THAT(Waits(), ElementsAre(WaitingFor::NO_EXECUTOR));
  EXPECT_THAT(Connect("Drive").Heard(), ElementsAre("start Drive"));
}

TEST_F(RobotsTest, AQuickReconnectStopsNothing) {
  FakeRobot& robot = Connect("Drive");
  Launch("<Drive/>");
  Disconnect(robot);
  Advance(1500ms);
  Reconnect(robot, {ReportOf(robot, "Drive", "state:'RUNNING'")});
  Advance(10s);
  EXPECT_THAT(robot.Heard(), ElementsAre("start Drive"));
}

TEST_F(RobotsTest, AStartThatWasNeverSeenIsSentAgainToTheSameProcess) {
  FakeRobot& robot = Connect("Drive");
  Launch("<Drive/>");
  const std::string id = robot.IdOf("Drive");
  Reconnect(robot);
  EXPECT_THAT(robot.Heard(), ElementsAre("start Drive", "start Drive"));
  EXPECT_EQ(robot.IdOf("Drive"), id);
}

TEST_F(RobotsTest, ARestartedProcessWaitsOutTheLeaseAndLeavesTheOutcomeUnknown) {
  FakeRobot& old = Connect("Pick", "executor_id:'arm'");
  Launch("<Pick/>");
  Disconnect(old);
  FakeRobot& restarted = Connect("Pick", "executor_id:'arm'");
  EXPECT_EQ(restarted.closed.code(), Code::kAlreadyExists);
  Advance(2s);
  Reconnect(restarted);
  EXPECT_THAT(restarted.Heard(), IsEmpty());
  EXPECT_THAT(Waits(), ElementsAre(WaitingFor::DECISION));
}

TEST_F(RobotsTest, AHelloThatWasOvertakenIsRefused) {
  FakeRobot& robot = Connect("Drive");
  Launch("<Drive/>");
  Advance(1s);
  robot.hello.set_sequence(0);
  Reconnect(robot);
  EXPECT_EQ(robot.closed.code(), Code::kAborted);
  EXPECT_THAT(robot.Heard(), ElementsAre("start Drive"));
}

TEST_F(RobotsTest, TheNextServerRefusesAHelloFromBeforeAStartOrItsRepetition) {
  FakeRobot& robot = Connect("Drive");
  Launch("<Drive/>");
  Reconnect(robot);  // The Start was lost, and is sent again.
  ASSERT_THAT(robot.Heard(), ElementsAre("start Drive", "start Drive"));
  const uint64_t last = robot.hello.sequence();
  Restart();
  const auto halt = Call(&Fleet::Halt);
  robot.hello.set_sequence(last - 2);
  Reconnect(robot);
  EXPECT_EQ(robot.closed.code(), Code::kAborted);
  EXPECT_FALSE(halt.ready());
  robot.hello.set_sequence(last);
  Reconnect(robot, {ReportOf(robot, "Drive", "state:'RUNNING'")});
  EXPECT_THAT(robot.Heard(), ElementsAre("halt Drive"));
}

TEST_F(RobotsTest, WhatNoTreeWantsIsHaltedAndBlocksStarts) {
  FakeRobot& robot = Connect("Drive");
  v1::Report stray;
  FromJson("execution_id:'old',tree_id:'t',state:'RUNNING'", stray);
  Reconnect(robot, {stray});
  Launch("<Drive/>");
  EXPECT_THAT(robot.Heard(), ElementsAre("halt old"));
  stray.set_state(v1::Report::HALTED);
  Say(robot, stray);
  EXPECT_THAT(robot.Heard(), ElementsAre("start Drive"));
  EXPECT_THAT(robot.acknowledged, ElementsAre("old"));
}

TEST_F(RobotsTest, OnlyItsOwnExecutorConfirmsAHalt) {
  FakeRobot& robot = Connect("Drive");
  Launch("<Drive/>");
  const auto halt = Call(&Fleet::Halt);
  Say(Connect("Drive"), ReportOf(robot, "Drive", "state:'HALTED'"));
  EXPECT_FALSE(halt.ready());
}

TEST_F(RobotsTest, AnOfferByIdWinsOverASelectorsAndThenTheEarliest) {
  FakeRobot& shared = Connect("Drive Door", "selector:'site=north'");
  FakeRobot& own = Connect("Drive");
  FakeRobot& later = Connect("Drive Door", "selector:'*'");
  Launch("<Parallel><Drive/><Door/></Parallel>", "labels:{site:'north'}");
  EXPECT_THAT(own.Heard(), ElementsAre("start Drive"));
  EXPECT_THAT(shared.Heard(), ElementsAre("start Door"));
  EXPECT_THAT(later.Heard(), IsEmpty());
}

TEST_F(RobotsTest, OutputsOfARunningActionReachAnothersInputs) {
  FakeRobot& robot = Connect("Plan Follow");
  Launch("<Parallel><Plan out='{path}'/><Follow path='{path}'/></Parallel>");
  EXPECT_THAT(robot.last_start.at("Follow").inputs().fields(), IsEmpty());
  Say(robot, ReportOf(robot, "Plan", "state:'RUNNING',outputs:{out:'north'},progress:{step:2}"));
  EXPECT_EQ(robot.last_update.execution_id(), robot.IdOf("Follow"));
  EXPECT_EQ(robot.last_update.inputs().fields().at("path").string_value(), "north");
  EXPECT_EQ(Call(&Fleet::GetTree)->running(0).progress().fields().at("step").number_value(), 2);
  EXPECT_EQ(Call(&Fleet::GetBlackboard)->entries(0).writer(), "node Plan");
}

TEST_F(RobotsTest, AStartHasThePortsAsItsLeafSawThemAndAnUpdateHasTheRest) {
  FakeRobot& robot = Connect("Drive");
  Launch("<Parallel><Drive speed='{speed}'/><Script code='speed := 2'/></Parallel>",
         "values:{speed:1}");
  EXPECT_EQ(robot.last_start.at("Drive").inputs().fields().at("speed").number_value(), 1);
  EXPECT_EQ(robot.last_update.inputs().fields().at("speed").number_value(), 2);
}

TEST_F(RobotsTest, ABadHelloIsRefusedWithItsCause) {
  EXPECT_THAT(Connect("Drive Drive").closed.ToString(), HasSubstr("offered twice"));
  EXPECT_THAT(Connect("Clear:CONDITION").closed.ToString(), HasSubstr("written with Feed"));
  EXPECT_THAT(Connect("Drive", "lease:'0.01s'").closed.ToString(), HasSubstr("lease"));
  EXPECT_THAT(Connect("", "offers:[{leaf:'Drive',halt_timeout:'1s'}]").closed.ToString(),
              HasSubstr("longer than the lease"));
  EXPECT_THAT(Call(&Fleet::ListExecutors)->executors(), IsEmpty());
}

TEST_F(RobotsTest, ASelectorReachesOnlyTheTreesOfTheRobotsToken) {
  const Principal principal = {"r1", {"r1-*"}};
  FakeRobot& robot = Connect("Drive", "selector:'*'");
  robot.principal = std::make_shared<const Principal>(principal);
  Reconnect(robot);
  Launch("<Drive/>");
  EXPECT_THAT(robot.Heard(), IsEmpty());

  const StreamId feed = OpenFeed("", principal);
  FeedReading(feed, "selector:'*',values:{x:1}");
  EXPECT_EQ(FeedReading(feed, "values:{x:1}").rejected(0).code(),
            static_cast<int>(Code::kPermissionDenied));
  EXPECT_EQ(ValueOf("x"), "none");
}

TEST_F(RobotsTest, ReadingsThatComeBeforeTheTreeAreKeptAndBeatItsFirstValues) {
  FeedReading(OpenFeed("feeder_id:'lidar'"), "values:{Clear:false},ttl:'1s'");
  Advance(400ms);
  Load(kGuardedDrive, kClear);
  EXPECT_EQ(ValueOf("Clear"), "false");
  const auto board = Call(&Fleet::GetBlackboard);
  EXPECT_EQ(board->entries(0).writer(), "feeder lidar");
  EXPECT_EQ(board->entries(0).age().nanos(), 400'000'000);
  EXPECT_EQ(board->entries(0).expires_in().nanos(), 600'000'000);
}

TEST_F(RobotsTest, AMessageOfSlowReadingsIsTakenASliceAtATime) {
  Load("<Drive/>");
  v1::FeedRequest request;
  FromJson("readings:[{tree_id:'t',values:{x:1}},{selector:'*',values:{x:2}}]", request);
  const StreamId feed = OpenFeed();
  stopwatch_step_ = kSlice;
  EXPECT_EQ(fleet_->OnFeedMessage(request, feeders_.at(feed)), 1);
  EXPECT_EQ(ValueOf("x"), "1");
  EXPECT_EQ(fleet_->OnFeedMessage(request, feeders_.at(feed), 1), std::nullopt);
  EXPECT_EQ(ValueOf("x"), "2");
}

TEST_F(RobotsTest, OnlyAnOverloadedServerPacesAFeederAndOnlyInKeysThatTheTreeNeverReads) {
  Connect("Drive");
  Launch(R"(<ReactiveSequence><Clear/><Sequence><Drive goal="{goal}"/>
      <ScriptCondition code="distance > 1"/></Sequence></ReactiveSequence>)");
  const StreamId feed = OpenFeed();
  const std::string reading = "tree_id:'t',ttl:'1s',values:{Clear:true,distance:2,goal:'a',x:0}";
  EXPECT_FALSE(FeedReading(feed, reading).has_pace());
  overloaded_ = true;
  const v1::Pace pace = FeedReading(feed, reading).pace();
  EXPECT_EQ(pace.tree_id(), "t");
  EXPECT_THAT(pace.unread_keys(), ElementsAre("x"));
  EXPECT_FALSE(FeedReading(feed, "selector:'*',ttl:'1s',values:{x:1}").has_pace());
  Load("<WasEntryUpdated entry='{x}'/>", "replace:true");
  EXPECT_FALSE(FeedReading(feed, reading).has_pace());
}

TEST_F(RobotsTest, WhatLingersOnAFeedersOldStreamIsIgnored) {
  Load(kGuardedDrive);
  const StreamId old = OpenFeed("process_id:'p',attempt:1");
  FeedReading(OpenFeed("process_id:'p',attempt:2"), "values:{Clear:false}");
  FeedReading(old, kClear);
  EXPECT_EQ(ValueOf("Clear"), "false");
  EXPECT_EQ(closed_.at(old).code(), Code::kAborted);
}

}  // namespace
}  // namespace grove::fleet
