#include <csignal>

#include "tests/e2e/fixture.h"
#include "tests/e2e/proxy.h"

namespace grove::e2e {
namespace {

using ::testing::StartsWith;

// The robot reaches the server through a proxy, and the controller directly.
class FaultTest : public RobotProcessTest {
 protected:
  void SetUp() override {
    Serve({});
    proxy_.emplace(connection_.address);
  }

  void TearDown() override {
    if (robot_ && HasFailure()) std::cerr << "The robot's stderr:\n" << robot_->errors();
    ServerTest::TearDown();
  }

  void Launch(const RobotOptions& options = {}) {
    robot_ = LaunchRobot(GetParam(), {.address = proxy_->address()}, options);
    robot_->output().Await("connected");
  }

  // Returns the execution's ID once the server has its progress.
  std::string Begin(const std::string& xml, const std::string& leaf) {
    LoadAndRun(xml);
    std::string id = robot_->output().Await("start " + leaf + " ");
    EXPECT_TRUE(Eventually([&] {
      const v1::Tree tree = Must(controller_->GetTree("robot"));
      return tree.running_size() == 1 && !tree.running(0).progress().fields().empty();
    }));
    return id;
  }

  void FinishAndSucceed(const std::string& leaf) {
    robot_->WriteLine("finish " + leaf);
    EXPECT_EQ(AwaitEnd().state(), v1::RunRecord::SUCCEEDED);
    robot_->output().Await("done " + leaf);
  }

  // Drive's execution `id` was halted, once, and is taken up by another that runs to its end.
  void ExpectResumed(const std::string& id) {
    EXPECT_THAT(robot_->output().Await("resume Drive "), ::testing::EndsWith(" " + id));
    FinishAndSucceed("Drive");
    EXPECT_THAT(Actions(), ElementsAre("start Drive " + id, "halt Drive " + id,
                                       StartsWith("resume"), StartsWith("done")));
  }

  std::vector<std::string> Actions() const {
    std::vector<std::string> lines = robot_->output().lines();
    std::erase_if(lines, [](const std::string& line) {
      return line == "connected" || line.starts_with("fed ");
    });
    return lines;
  }

  std::optional<Proxy> proxy_;
  std::unique_ptr<Process> robot_;
};

TEST_P(FaultTest, AKilledExecutorIsNoticedAndItsActionIsNotRepeatedUnasked) {
  Launch();
  const std::string id = Begin("<Pick/>", "Pick");
  robot_->Signal(SIGKILL);
  EXPECT_EQ(AwaitWaitingFor(v1::WaitingFor::LOST_EXECUTOR).executor(), "base");

  Launch();
  EXPECT_EQ(AwaitWaitingFor(v1::WaitingFor::DECISION).execution_id(), id);
  EXPECT_THAT(Actions(), IsEmpty());
  Resolve(v1::ResolveRequest::RETRY);
  FinishAndSucceed("Pick");
}

TEST_P(FaultTest, ARestartedExecutorResumesWhatMayBeResumed) {
  Launch();
  const std::string id = Begin("<Drive/>", "Drive");
  robot_->Signal(SIGKILL);
  Launch();
  EXPECT_THAT(robot_->output().Await("resume Drive "), ::testing::EndsWith(" " + id));
  FinishAndSucceed("Drive");
}

TEST_P(FaultTest, AFrozenExecutorHoldsItsTreeAndHaltsWhenItThaws) {
  Launch();
  const std::string id = Begin("<Drive/>", "Drive");
  robot_->Freeze();
  AwaitWaitingFor(v1::WaitingFor::LOST_EXECUTOR);
  EXPECT_EQ(Must(controller_->GetTree("robot")).state(), v1::Tree::HELD);
  robot_->Signal(SIGCONT);
  ExpectResumed(id);
}

TEST_P(FaultTest, AHaltToAFrozenExecutorIsUnconfirmedUntilItThaws) {
  Launch();
  const std::string id = Begin("<Drive/>", "Drive");
  robot_->Freeze();
  const v1::HaltResponse halt = HaltWithoutWaiting();
  EXPECT_FALSE(halt.confirmed());
  EXPECT_THAT(halt.DebugString(), HasSubstr("executor: \"base\""));
  robot_->Signal(SIGCONT);
  EXPECT_TRUE(Eventually([&] { return HaltWithoutWaiting().confirmed(); }));
  robot_->output().Await("halt");
  EXPECT_THAT(Actions(), ElementsAre("start Drive " + id, "halt Drive " + id));
}

TEST_P(FaultTest, AStartThatWaitedOutTheLeaseIsNotRun) {
  Launch();
  robot_->Freeze();
  LoadAndRun("<Pick/>");
  AwaitWaitingFor(v1::WaitingFor::LOST_EXECUTOR);
  HaltWithoutWaiting();
  robot_->Signal(SIGCONT);
  robot_->output().Await("connected", 2);
  EXPECT_TRUE(Eventually([&] { return HaltWithoutWaiting().confirmed(); }));
  EXPECT_THAT(Actions(), IsEmpty());
}

TEST_P(FaultTest, AKilledFeederHoldsTheTreeWithoutATick) {
  Launch({.lease = kPatience});
  const auto lidar = LaunchRobot(GetParam(), connection_, {.executor_id = "lidar"});
  lidar->WriteLine("feed IsClear true 2000");
  const std::string id = Begin(kGuardedDrive, "Drive");
  lidar->Signal(SIGKILL);
  robot_->output().Await("halt Drive");
  EXPECT_EQ(AwaitWaitingFor(v1::WaitingFor::EXPIRED_VALUE).key(), "IsClear");
  robot_->WriteLine("feed IsClear true 30000");
  ExpectResumed(id);
}

TEST_P(FaultTest, ARobotStopsByItselfWhenTheServerFreezes) {
  constexpr Duration kLease = 3s;
  Launch({.lease = kLease});
  const std::string id = Begin("<Drive/>", "Drive");
  server_->process().Freeze();
  const Time frozen = Clock::now();
  robot_->output().Await("halt Drive");
  // The exact moment is checked on a virtual clock; a loaded machine needs the extra second.
  EXPECT_LT(Clock::now() - frozen, kLease + 1s);
  server_->process().Signal(SIGCONT);
  ExpectResumed(id);
}

TEST_P(FaultTest, AStalledConnectionStopsTheRobotAndHoldsTheTree) {
  Launch();
  const std::string id = Begin("<Drive/>", "Drive");
  proxy_->Stall();
  robot_->output().Await("halt Drive");
  AwaitWaitingFor(v1::WaitingFor::LOST_EXECUTOR);
  proxy_->Flow();
  ExpectResumed(id);
}

TEST_P(FaultTest, AnInterruptedActionFailsIfItsOfferSaysSo) {
  Launch();
  Begin("<Honk/>", "Honk");
  proxy_->Stall();
  robot_->output().Await("halt Honk");
  proxy_->Flow();
  EXPECT_EQ(AwaitEnd().state(), v1::RunRecord::FAILED);
  EXPECT_THAT(Actions(), ElementsAre(StartsWith("start"), StartsWith("halt")));
}

TEST_P(FaultTest, ARobotLeavesAConnectionThatIsDeadForANewOne) {
  Launch();
  robot_->WriteLine("feed IsClear true 3000");
  Begin(kGuardedDrive, "Drive");
  proxy_->Strand();
  robot_->output().Await("resume Drive");
  robot_->WriteLine("feed IsClear false 3000");
  EXPECT_EQ(AwaitEnd().state(), v1::RunRecord::FAILED);
}

TEST_P(FaultTest, ABrokenConnectionStopsNothingWithinTheLease) {
  Launch({.lease = kPatience});
  const std::string id = Begin("<Pick/>", "Pick");
  proxy_->Cut();
  robot_->output().Await("connected", 2);
  FinishAndSucceed("Pick");
  EXPECT_THAT(Actions(), ElementsAre("start Pick " + id, "done Pick " + id));
}

TEST_P(FaultTest, AResultThatWasLostInTransitIsNotEarnedTwice) {
  Launch({.lease = kPatience});
  const std::string id = Begin("<Pick/>", "Pick");
  proxy_->Stall();
  robot_->WriteLine("finish Pick");
  robot_->output().Await("done Pick");
  proxy_->Cut();
  proxy_->Flow();
  EXPECT_EQ(AwaitEnd().state(), v1::RunRecord::SUCCEEDED);
  EXPECT_THAT(Actions(), ElementsAre("start Pick " + id, "done Pick " + id));
}

TEST_P(FaultTest, AReadingThatOutlivedItsTtlInTransitIsNotFresh) {
  Launch({.lease = kPatience});
  Must(controller_->LoadTree("robot", kGuardedDrive));
  const auto has = [&](const char* key) {
    return Must(controller_->GetBlackboard("robot")).Has(key);
  };
  robot_->WriteLine("feed Before true 3600000");
  ASSERT_TRUE(Eventually([&] { return has("Before"); }));

  proxy_->Stall();
  robot_->WriteLine("feed IsClear true 500");
  robot_->WriteLine("feed After true 3600000");
  robot_->output().Await("fed After");
  std::this_thread::sleep_for(500ms);  // Time for the robot to write them to its socket.
  robot_->Freeze();
  std::this_thread::sleep_for(500ms);  // Their ttl.
  proxy_->Flow();
  ASSERT_TRUE(Eventually([&] { return has("After"); }));
  EXPECT_FALSE(has("IsClear"));
}

TEST_P(FaultTest, ACleanShutdownHaltsTheActionAndSaysSoAtOnce) {
  Launch({.lease = 1h});
  const std::string id = Begin("<Pick/>", "Pick");
  robot_->Signal(SIGTERM);
  EXPECT_EQ(robot_->Wait(), 0);
  EXPECT_THAT(Actions(), ElementsAre("start Pick " + id, "halt Pick " + id));
  EXPECT_EQ(AwaitWaitingFor(v1::WaitingFor::DECISION).execution_id(), id);
  EXPECT_TRUE(HaltWithoutWaiting().confirmed());
}

TEST_P(FaultTest, AGuardedActionIsAdoptedAcrossAQuickRestartWithNoHalt) {
  constexpr Duration kLease = 4s;
  Launch({.lease = kLease});
  robot_->WriteLine("feed IsClear true 4000");
  const std::string id = Begin(kGuardedDrive, "Drive");
  server_->Kill();
  server_->Start();
  robot_->output().Await("connected", 2);
  // Outlast the grace that a restart gives, after which a tree that was not adopted is held.
  EXPECT_THAT(controller_->WaitForRun("robot", "order", kLease + 500ms),
              FailsWith(absl::StatusCode::kDeadlineExceeded, "still active"));
  FinishAndSucceed("Drive");
  EXPECT_THAT(Actions(), ElementsAre("start Drive " + id, "done Drive " + id));
}

TEST_P(FaultTest, ARobotMayStartBeforeTheServer) {
  server_->Kill();
  robot_ = LaunchRobot(GetParam(), connection_);
  robot_->WriteLine("feed IsClear true 30000");
  ASSERT_TRUE(Eventually([&] { return !robot_->errors().empty(); }));
  server_->Start();
  Begin(kGuardedDrive, "Drive");
  FinishAndSucceed("Drive");
}

INSTANTIATE_TEST_SUITE_P(Sdk, FaultTest, ::testing::ValuesIn(RobotPrograms()));

}  // namespace
}  // namespace grove::e2e
