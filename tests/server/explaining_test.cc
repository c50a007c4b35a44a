// What the fleet tells people: why a robot stands still, what was halted, and who acted.

#include "google/protobuf/util/time_util.h"
#include "tests/server/fleet_rig.h"

namespace grove::fleet {
namespace {

using google::protobuf::util::TimeUtil;

class ExplainingTest : public FleetTest {
 protected:
  std::vector<v1::Event> Events(v1::Event::Kind kind) {
    const auto page = Call(&Fleet::ListEvents, "steps:true,page_size:1000");
    std::vector<v1::Event> events(page->events().begin(), page->events().end());
    std::erase_if(events, [&](const v1::Event& event) { return event.kind() != kind; });
    return events;
  }
  std::vector<std::string> Commands() {
    std::vector<std::string> messages;
    for (const v1::Event& event : Events(v1::Event::COMMAND)) messages.push_back(event.message());
    return messages;
  }
  // Each wait's kind and `since`.
  std::vector<std::string> Ages() {
    std::vector<std::string> ages;
    const auto tree = Call(&Fleet::GetTree);
    for (const WaitingFor& wait : tree->waiting_for()) {
      ages.push_back(WaitingFor::Kind_Name(wait.kind()) + " " + TimeUtil::ToString(wait.since()));
    }
    EXPECT_THAT(ages, testing::Not(IsEmpty()));
    return ages;
  }
  void RestartAMinuteLater() {
    unix_time_ = fleet_->now().time_since_epoch() + fleet_->wall_offset() + 60s;
    Restart();
  }
  std::vector<WaitingFor> ByUrgency() {
    const auto tree = Call(&Fleet::GetTree);
    std::vector<WaitingFor> waits(tree->waiting_for().begin(), tree->waiting_for().end());
    std::ranges::sort(waits, std::greater(), &WaitingFor::urgency);
    return waits;
  }
  static auto Is(WaitingFor::Kind kind) { return testing::Property(&WaitingFor::kind, kind); }
  uint32_t Urgency(const std::string& tree_id) {
    std::string after;
    std::vector<TreeBrief> found;
    EXPECT_TRUE(fleet_->Survey("*", after, found).ok());
    return std::ranges::find(found, tree_id, &TreeBrief::id)->urgency;
  }
};

TEST_F(ExplainingTest, ARobotThatHasDiedIsOfflineBeforeItsSensorsAreExpired) {
  FakeRobot& robot = Connect("Drive");
  Launch(kGuardedDrive);
  Set("Clear:true", "ttl:'0.5s'");
  Disconnect(robot);
  Advance(1s);
  EXPECT_THAT(ByUrgency(),
              ElementsAre(Is(WaitingFor::HALT_CONFIRMATION), Is(WaitingFor::EXPIRED_VALUE)));
  EXPECT_THAT(ByUrgency().at(0).message(), HasSubstr("robot offline"));
  Advance(2s);
  EXPECT_THAT(ByUrgency(),
              ElementsAre(Is(WaitingFor::LOST_EXECUTOR), Is(WaitingFor::HALT_CONFIRMATION),
                          Is(WaitingFor::EXPIRED_VALUE)));
  EXPECT_TRUE(ByUrgency().at(0).offline());
}

TEST_F(ExplainingTest, ARobotThatDiesBetweenActionsIsOfflineAndOneWithAStaleSensorIsNot) {
  FakeRobot& robot = Connect("Drive");
  Launch(
      "<ReactiveSequence><Clear/><Sequence><Drive/><Sleep msec='9000'/></Sequence>"
      "</ReactiveSequence>");
  Set("Clear:true", "ttl:'0.5s'");
  Finish(robot, "Drive");
  Advance(1s);
  ASSERT_THAT(Waits(), ElementsAre(WaitingFor::EXPIRED_VALUE));
  EXPECT_FALSE(ByUrgency().at(0).offline());
  Disconnect(robot);
  EXPECT_TRUE(ByUrgency().at(0).offline());
}

TEST_F(ExplainingTest, AnUnconfirmedHaltComesBeforeThePausedOnes) {
  FakeRobot& robot = Connect("Drive:RESUME");
  Launch(kGuardedDrive, kClear);
  Load(kGuardedDrive, "tree_id:'idle'");
  Call(&Fleet::Pause, "hold_id:'site',selector:'*'");
  EXPECT_THAT(ByUrgency(), ElementsAre(Is(WaitingFor::HALT_CONFIRMATION), Is(WaitingFor::PAUSE)));
  EXPECT_THAT(Waits(), ElementsAre(WaitingFor::PAUSE, WaitingFor::HALT_CONFIRMATION));
  EXPECT_GT(Urgency("t"), Urgency("idle"));
  ConfirmHalt(robot, "Drive");
  EXPECT_EQ(Urgency("t"), Urgency("idle"));
}

TEST_F(ExplainingTest, ALostRobotAndAnExpiredValueKeepTheirAgeAcrossRestarts) {
  FakeRobot& robot = Connect("Drive");
  Launch(kGuardedDrive);
  Set("Clear:true", "ttl:'0.5s'");
  Disconnect(robot);
  Advance(5s);
  const std::vector<std::string> before = Ages();
  for (int restart = 0; restart < 2; ++restart) {
    RestartAMinuteLater();
    EXPECT_EQ(Ages(), before);
    Advance(3s);
    EXPECT_EQ(Ages(), before);
  }
}

TEST_F(ExplainingTest, ATickTimeoutKeepsItsAgeAcrossARestart) {
  Load("<Sleep msec='100000'/>", "tick_timeout:'1s'");
  TickStatus();
  Advance(5s);
  const std::vector<std::string> before = Ages();
  RestartAMinuteLater();
  EXPECT_EQ(Ages(), before);
}

TEST_F(ExplainingTest, AWaitBehindAFedGuardKeepsItsAgeAcrossARestart) {
  Advance(1s);
  Launch(kGuardedDrive);
  Set("Clear:true", "ttl:'100s'");
  Advance(5s);
  const std::vector<std::string> before = Ages();
  RestartAMinuteLater();
  Advance(1s);
  Set("Clear:true", "ttl:'100s'");
  EXPECT_EQ(Ages(), before);
}

TEST_F(ExplainingTest, AHaltNamesTheActionAndTheConditionEvenIfTheRunEnds) {
  FakeRobot& robot = Connect("Drive");
  Launch(
      "<ReactiveSequence><Sequence><Script code='n:=1'/><Clear/></Sequence>"
      "<Drive name='to dock'/></ReactiveSequence>",
      kClear);
  Set("Clear:false");
  ConfirmHalt(robot, "Drive");
  const v1::Event halt = Events(v1::Event::HALT_SENT).at(0);
  EXPECT_EQ(halt.node(), "to dock");
  EXPECT_EQ(halt.node_id(), 4U);
  EXPECT_EQ(halt.message(), "Clear failed");
  EXPECT_EQ(halt.cause_node_id(), 3U);
  EXPECT_EQ(Events(v1::Event::HALT_CONFIRMED).at(0).node_id(), 4U);
}

TEST_F(ExplainingTest, AHaltOfAnEarlierTreeNamesNoNodeOfItsReplacement) {
  FakeRobot& robot = Connect("Drive");
  Launch(kGuardedDrive, kClear);
  Load("<AlwaysSuccess/>", "replace:true");
  ConfirmHalt(robot, "Drive");
  const v1::Event confirmed = Events(v1::Event::HALT_CONFIRMED).at(0);
  EXPECT_EQ(confirmed.node(), "Drive");
  EXPECT_FALSE(confirmed.has_node_id());
  EXPECT_THAT(Call(&Fleet::GetTree)->halted_nodes(), IsEmpty());
}

TEST_F(ExplainingTest, AHaltStaysInViewBesideInstantActionsUntilTheNodeStartsAgain) {
  FakeRobot& robot = Connect("Drive Beep:INSTANT");
  Launch(std::string("<KeepRunningUntilFailure><Fallback>") + kGuardedDrive +
             "<Beep/></Fallback></KeepRunningUntilFailure>",
         kClear);
  Set("Clear:false");
  ConfirmHalt(robot, "Drive");
  for (int beep = 0; beep < 50; ++beep) {
    Finish(robot, "Beep");
    Advance(100ms);
  }
  const auto tree = Call(&Fleet::GetTree);
  EXPECT_EQ(std::ranges::count(tree->events(), v1::Event::HALT_SENT, &v1::Event::kind), 1);
  ASSERT_EQ(tree->halted_nodes_size(), 1);
  EXPECT_EQ(tree->halted_nodes(0).node(), "Drive");
  EXPECT_EQ(tree->halted_nodes(0).reason(), "Clear failed");
  Set("Clear:true");
  Finish(robot, "Beep");
  Advance(100ms);
  EXPECT_THAT(Call(&Fleet::GetTree)->halted_nodes(), IsEmpty());
}

TEST_F(ExplainingTest, AValueFromOnExpiryIsMarkedAsAFallback) {
  Load(kGuardedDrive);
  const auto is_fallback = [&] { return Call(&Fleet::GetBlackboard)->entries(0).fallback(); };
  Set("Clear:false", "ttl:'1s',on_expiry:{Clear:false}");
  EXPECT_FALSE(is_fallback());
  Advance(1s);
  EXPECT_TRUE(is_fallback());
  Set("Clear:false");
  EXPECT_FALSE(is_fallback());
}

TEST_F(ExplainingTest, ANodeSaysWhichUseOfASubtreeItIsInAndWhereItsPortsLead) {
  Load(
      "<root BTCPP_format='4' main_tree_to_execute='Main'><BehaviorTree ID='Main'><Sequence>"
      "<SubTree ID='Go' to='{pick}'/><SubTree ID='Go' to='dock'/></Sequence></BehaviorTree>"
      "<BehaviorTree ID='Go'><Action ID='Drive' goal='{to}' _post='n:=1'/></BehaviorTree></root>");
  const auto tree = Call(&Fleet::GetTree);
  const auto bindings = [&](const v1::Node& node) {
    std::vector<std::string> out;
    for (const v1::Node::Binding& binding : node.bindings()) {
      out.push_back(
          binding.port() + " " + binding.key() + " " +
          (binding.has_subtree_node_id() ? std::to_string(binding.subtree_node_id()) : "root"));
    }
    return out;
  };
  EXPECT_THAT(bindings(tree->nodes(1)), ElementsAre("to pick root"));
  EXPECT_THAT(bindings(tree->nodes(2)), ElementsAre("goal pick root", "_post n 1"));
  EXPECT_THAT(bindings(tree->nodes(4)), ElementsAre("goal to 3", "_post n 3"));
  EXPECT_EQ(tree->nodes(4).subtree_node_id(), 3U);
  const auto revision =
      Call(&Fleet::GetRevision, "first_node:4,revision:'" + tree->revision() + "'");
  EXPECT_EQ(bindings(revision->nodes(0)), bindings(tree->nodes(4)));
}

TEST_F(ExplainingTest, AReplacementDoesNotShowTheOldTreesFailure) {
  Launch("<Script code='1/nope'/>", "values:{nope:'text'}");
  EXPECT_EQ(fleet_->Glimpse("t", false)->run.state(), v1::RunRecord::FAULTED);
  Load("<Script code='1/nope'/>", "replace:true");
  EXPECT_EQ(fleet_->Glimpse("t", false)->run.run_id(), "");
  EXPECT_FALSE(Call(&Fleet::GetTree)->has_fault());
}

TEST_F(ExplainingTest, TheHistorySaysWhoActedAndWhy) {
  controller_ = std::make_shared<const Principal>(Principal{.name = "ana"});
  FakeRobot& robot = Connect("Drive");
  Launch("<Reserve resource='lift' keep='true'><Drive/></Reserve>");
  Call(&Fleet::Run, "run_id:'next',if_busy:'QUEUE'");
  Call(&Fleet::Pause, "hold_id:'h',reason:'spill'");
  Call(&Fleet::Pause, "hold_id:'h',reason:'spill'");
  ConfirmHalt(robot, "Drive");
  Restart();
  EXPECT_EQ(Call(&Fleet::ListHolds)->holds(0).actor(), "ana");
  Set("speed:1");
  Set("speed:0.5", "reason:'wet'");
  Call(&Fleet::Resolve, "outcome:'RETRY',reason:'looked'");
  Call(&Fleet::Halt, "run_id:'next'");
  Call(&Fleet::Halt, "reason:'shift over'");
  Call(&Fleet::Release, "resource:'lift',reason:'pushed out'");
  Call(&Fleet::Resume, "hold_id:'h',reason:'dry'");
  EXPECT_THAT(Commands(),
              ElementsAre("Pause (hold h) by ana: spill", "SetBlackboard (speed=0.5) by ana: wet",
                          "Resolve (RETRY) by ana: looked", "Halt (run next) by ana",
                          "Halt by ana: shift over", "Release (lift) by ana: pushed out",
                          "Resume (hold h) by ana: dry"));
  EXPECT_EQ(Events(v1::Event::COMMAND).at(0).actor(), "ana");
  EXPECT_EQ(Call(&Fleet::GetRun, "run_id:'next'")->ended_by(), "ana");
  const auto tree = Call(&Fleet::GetTree);
  EXPECT_EQ(std::ranges::count(tree->events(), v1::Event::COMMAND, &v1::Event::kind), 0);
}

TEST_F(ExplainingTest, ARunsStepsAddUpToItsStatusesAndValues) {
  FakeRobot& robot = Connect("Drive Lift");
  Launch("<Sequence><Drive to='{at}'/><Script code='n:=2'/><Lift/></Sequence>");
  Finish(robot, "Drive", "status:'SUCCESS',outputs:{to:'dock'}");
  std::vector<v1::NodeStatus> statuses(4, v1::IDLE);
  std::vector<std::string> writes;
  for (const v1::Event& step : Events(v1::Event::STEP)) {
    const v1::Event::Changes& changes = step.changes();
    for (int i = 0; i < changes.node_ids_size(); ++i) {
      statuses.at(changes.node_ids(i)) = changes.statuses(i);
    }
    for (const auto& write : changes.writes()) writes.push_back(write.key() + "=" + write.json());
  }
  EXPECT_THAT(statuses, ElementsAre(v1::RUNNING, v1::SUCCESS, v1::SUCCESS, v1::RUNNING));
  EXPECT_THAT(writes, ElementsAre("at=\"dock\"", testing::StartsWith("n=2")));
}

TEST_F(ExplainingTest, OutcomesAreCountedByRevisionAndLeafWithinATime) {
  FakeRobot& robot = Connect("Drive");
  const auto drive = [&](Duration took, const std::string& status) {
    Call(&Fleet::Run);
    Advance(took);
    Finish(robot, "Drive", "status:'" + status + "'");
  };
  Load("<Drive/>");
  drive(1s, "SUCCESS");
  drive(1s, "SUCCESS");
  drive(4s, "FAILURE");
  Advance(1s);
  Load("<Drive name='new'/>", "replace:true");
  Call(&Fleet::Run);
  Call(&Fleet::Halt);

  const auto all = Call(&Fleet::GetOutcomes, "selector:'*'");
  ASSERT_EQ(all->revisions_size(), 2);
  EXPECT_EQ(all->revisions(0).halted(), 1U);
  EXPECT_EQ(all->revisions(1).failed(), 1U);
  EXPECT_EQ(all->leaves_size(), 2);
  const auto old = Call(&Fleet::GetOutcomes, "until:'1970-01-01T00:00:07Z'");
  ASSERT_EQ(old->leaves_size(), 1);
  const auto& leaf = old->leaves(0);
  EXPECT_EQ(leaf.revision(), all->revisions(1).revision());
  EXPECT_EQ(leaf.succeeded(), 2U);
  EXPECT_EQ(leaf.durations().mean().seconds(), 2);
  EXPECT_NEAR(static_cast<double>(TimeUtil::DurationToMilliseconds(leaf.durations().p50())), 1000,
              50);
  EXPECT_EQ(leaf.durations().max().seconds(), 4);
  EXPECT_EQ(Call(&Fleet::SearchRuns, "selector:'*',until:'1970-01-01T00:00:02Z'")->runs_size(), 2);
  EXPECT_EQ(Call(&Fleet::SearchRuns, "until:'1970-01-01T00:00:02Z'")->runs_size(), 2);
}

TEST_F(ExplainingTest, OutcomesAreCountedAcrossPages) {
  Load("<AlwaysFailure/>");
  for (int run = 0; run < 1100; ++run) TickStatus();
  EXPECT_EQ(Call(&Fleet::GetOutcomes)->revisions(0).failed(), 1100U);
}

TEST_F(ExplainingTest, ARevisionCountsTheTreesThatWaitForIt) {
  Launch("<Sleep msec='1000'/>");
  const std::string next = TryLoad("<AlwaysSuccess/>", "replace:true,when_idle:true")->revision();
  const auto pending = [&] {
    return Call(&Fleet::GetRevision, "revision:'" + next + "'")->pending_tree_count();
  };
  Restart();
  EXPECT_EQ(pending(), 1U);
  Advance(1s);
  EXPECT_EQ(pending(), 0U);
}

}  // namespace
}  // namespace grove::fleet
