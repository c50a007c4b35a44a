#include <sys/resource.h>

#include <thread>

#include "tests/e2e/fixture.h"

namespace grove::e2e {
namespace {

class OverloadTest : public ServerTest {
 protected:
  void LimitFileSize(rlim_t bytes) const {
    rlimit limit{};
    CheckSystemCall(prlimit(server_->process().pid(), RLIMIT_FSIZE, nullptr, &limit), "prlimit");
    limit.rlim_cur = std::min(bytes, limit.rlim_max);
    CheckSystemCall(prlimit(server_->process().pid(), RLIMIT_FSIZE, &limit, nullptr), "prlimit");
  }

  bool IsHealthy() const {
    return Process({GROVE_BIN_DIR "/grove", "health", "--server", server_->address()}).Wait() == 0;
  }
};

TEST_F(OverloadTest, WithAFullDiskAHaltStillArrivesAndHealthSaysSoUntilThereIsRoom) {
  Serve({});
  const auto executor = NewExecutor();
  executor->AddAction("Drive", UntilHalted());
  Connect(*executor);
  LoadAndRun(kGuardedDrive, {{"IsClear", true}});
  events_.Await("start Drive");

  LimitFileSize(1);
  EXPECT_TRUE(absl::IsUnavailable(controller_->Halt("robot").status()));
  events_.Await("halt Drive");
  EXPECT_FALSE(IsHealthy());
  EXPECT_THAT(controller_->Run("robot", "next").status().ToString(), HasSubstr("cannot write"));

  LimitFileSize(RLIM_INFINITY);
  ASSERT_TRUE(Eventually([&] { return IsHealthy(); }));
  Must(controller_->Run("robot", "next"));
  events_.Await("start Drive", 2);
}

TEST_F(OverloadTest, AServerThatHasItsFillOfCallsStillTakesAHalt) {
  Serve({"--in-memory", "--max-calls", "1"});
  LoadAndRun(kGuardedDrive);
  const std::jthread waiter([&] { EXPECT_EQ(AwaitEnd().state(), v1::RunRecord::HALTED); });
  EXPECT_TRUE(Eventually(
      [&] { return absl::IsResourceExhausted(controller_->GetTree("robot").status()); }));
  EXPECT_THAT(controller_->Halt("robot"), IsOk());
}

TEST_F(OverloadTest, AStreamPastTheLimitIsRefused) {
  Serve({"--in-memory", "--max-streams", "1"});
  const auto executor = NewExecutor();
  executor->AddAction("Drive", UntilHalted());
  Connect(*executor);
  v1::WatchRequest watch;
  watch.set_selector("*");
  EXPECT_THAT(controller_->Watch(watch, [](const auto&) { return false; }).ToString(),
              HasSubstr("--max-streams"));
}

TEST_F(OverloadTest, AnExecutorThatStopsReadingKeepsItsStreamHoweverOftenItsInputsChange) {
  Serve({"--in-memory", "--max-queue-bytes", "500000"});
  const auto robot = LaunchRobot(RobotPrograms().front(), connection_, {.lease = 1h});
  LoadAndRun(R"(<Action ID="Drive" path="{path}"/>)");
  robot->output().Await("start");
  robot->Freeze();
  for (int update = 0; update < 200; ++update) {
    Must(controller_->SetBlackboard(
        "robot", {{"path", std::string(200'000, 'x') + std::to_string(update)}}));
  }
  EXPECT_TRUE(Must(controller_->ListExecutors({})).executors(0).connected());
}

TEST_F(OverloadTest, ARequestPastTheSizeLimitIsRefusedAndChangesNothing) {
  Serve();
  LoadAndRun(kGuardedDrive);
  EXPECT_THAT(
      controller_->SetBlackboard("robot", {{"IsClear", true}, {"map", std::string(5 << 20, 'x')}})
          .ToString(),
      HasSubstr("--max-value-bytes is 4194304"));
  EXPECT_THAT(Must(controller_->GetTree("robot")).waiting_for(0).key(), "IsClear");
}

}  // namespace
}  // namespace grove::e2e
