// What a robot's clients do after a broken stream, a refused message or a suspend.

#include <atomic>
#include <ctime>

#include "tests/e2e/fixture.h"
#include "tests/e2e/proxy.h"

namespace {
std::atomic<int> hours_suspended = 0;
}  // namespace

// The linker gives these their names. A suspend moves the boot clock alone.
// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming)
extern "C" int __real_clock_gettime(clockid_t clock, timespec* now);
extern "C" int __wrap_clock_gettime(clockid_t clock, timespec* now) {
  const int result = __real_clock_gettime(clock, now);
  if (clock == CLOCK_BOOTTIME) now->tv_sec += time_t{3600} * hours_suspended;
  return result;
}
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)

namespace grove::e2e {
namespace {

class ReconnectTest : public ServerTest {
 protected:
  void SetUp() override {
    Serve({"--in-memory", "--max-value-bytes", "262144"});
    proxy_.emplace(connection_.address);
    connection_.address = proxy_->address();
  }

  std::function<void(const absl::Status&)> LogStatus() {
    return [this](const absl::Status& status) { events_.Add(status.ToString()); };
  }

  std::optional<Proxy> proxy_;
};

TEST_F(ReconnectTest, AnExecutorWithMuchProgressComesBack) {
  const auto executor =
      NewExecutor({.executor_id = "base", .tree_ids = {"robot"}, .on_status = LogStatus()});
  executor->AddAction("Map", [this](ActionContext& context) {
    context.SetProgress({{"map", std::string(200'000, 'x')}});
    return UntilHalted()(context);
  });
  Connect(*executor);
  LoadAndRun("<Parallel><Map/><Map/><Map/><Map/><Map/><Map/></Parallel>");
  events_.Await("start Map", 6);
  proxy_->Cut();
  events_.Await("OK", 2);
  EXPECT_EQ(events_.Count("halt Map"), 0);
}

TEST_F(ReconnectTest, AResultTooLargeForTheServerIsAFailure) {
  const auto executor = NewExecutor();
  executor->AddAction("Map", [](ActionContext& context) {
    context.SetOutput("map", std::string(6 << 20, 'x'));
    return true;
  });
  Connect(*executor);
  LoadAndRun(R"(<Map map="{map}"/>)");
  const v1::RunRecord run = AwaitEnd();
  EXPECT_EQ(run.state(), v1::RunRecord::FAILED);
  EXPECT_THAT(run.failure().message(), HasSubstr("outputs"));
}

TEST_F(ReconnectTest, AReadingTooLargeForTheServerHoldsUpNoOther) {
  Must(controller_->LoadTree("robot", "<AlwaysSuccess/>"));
  for (const int mebibytes : {2, 6}) {
    Feeder feeder = NewFeeder();
    Must(feeder.Set({{"map", std::string(mebibytes << 20, 'x')}}));
    Must(feeder.Set({{"n", mebibytes}}));
    EXPECT_THAT(feeder.Flush(kPatience).message(), HasSubstr("map"));
    EXPECT_EQ(Must(controller_->GetBlackboard("robot")), (Values{{"n", mebibytes}}));
  }
}

TEST_F(ReconnectTest, AFeederLeavesANewerValueAlone) {
  Must(controller_->LoadTree("robot", "<AlwaysSuccess/>"));
  Feeder feeder = NewFeeder();
  Must(feeder.Set({{"mode", "auto"}}));
  Must(feeder.Flush(kPatience));
  Must(controller_->SetBlackboard("robot", {{"mode", "manual"}}));
  proxy_->Cut();
  Must(feeder.Set({{"n", 1}}));
  Must(feeder.Flush(kPatience));
  EXPECT_EQ(Must(controller_->GetBlackboard("robot")), (Values{{"mode", "manual"}, {"n", 1}}));
}

TEST_F(ReconnectTest, ASuspendEndsALease) {
  Executor executor(connection_, {.executor_id = "base", .tree_ids = {"robot"}, .lease = 1h});
  executor.AddAction("Drive", UntilHalted());
  Connect(executor);
  LoadAndRun("<Drive/>");
  events_.Await("start Drive");
  ++hours_suspended;
  events_.Await("halt Drive");
}

TEST_F(ReconnectTest, ASuspendAgesReadings) {
  Must(controller_->LoadTree("robot", "<AlwaysSuccess/>"));
  proxy_->Stall();
  Feeder feeder = NewFeeder();
  const Time before = Clock::now();
  Must(feeder.Set({{"queued", true}}, 30min));
  ++hours_suspended;
  Must(feeder.Send({.values = {{"late", true}}, .ttl = 30min, .taken_at = before}));
  Must(feeder.Send({.values = {{"fresh", true}}, .ttl = 30min, .taken_at = Clock::now()}));
  proxy_->Flow();
  Must(feeder.Flush(kPatience));
  EXPECT_EQ(Must(controller_->GetBlackboard("robot")), (Values{{"fresh", true}}));
}

}  // namespace
}  // namespace grove::e2e
