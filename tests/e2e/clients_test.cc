#include <cmath>
#include <csignal>
#include <future>
#include <stdexcept>

#include "tests/e2e/fixture.h"
#include "tests/e2e/proxy.h"

namespace grove::e2e {
namespace {

class ClientsTest : public ServerTest {
 protected:
  void SetUp() override { Serve(); }
};
using ExecutorTest = ClientsTest;
using FeederTest = ClientsTest;
using ControllerTest = ClientsTest;

// Takes until the log says "still" to stop, and then throws if it has a `jam` port.
class SlowToStop : public Action {
 public:
  explicit SlowToStop(EventLog& events) : events_(events) {}

  Outcome OnStart(ActionContext& context) override {
    events_.Add("start " + context.leaf());
    return Outcome::Running();
  }
  Outcome OnRunning(ActionContext& /*context*/) override { return Outcome::Running(); }
  void OnHalted(ActionContext& context) override {
    events_.Add("braking");
    events_.Await("still");
    if (context.inputs().Has("jam")) throw std::runtime_error("the brake is jammed");
  }

 private:
  EventLog& events_;
};

TEST_F(ExecutorTest, StartsNothingUntilTheDisplacedActionIsStill) {
  const auto executor = NewExecutor();
  executor->AddAction<SlowToStop>("Drive", {}, std::ref(events_));
  executor->AddAction("Dock", UntilHalted());
  Connect(*executor);
  LoadAndRun(std::string("<Fallback>") + kGuardedDrive + "<Dock/></Fallback>", {{"IsClear", true}});
  events_.Await("start Drive");

  Must(controller_->SetBlackboard("robot", {{"IsClear", false}}));
  events_.Await("braking");
  EXPECT_EQ(AwaitWaitingFor(v1::WaitingFor::HALT_CONFIRMATION).executor(), "base");
  events_.Add("still");
  events_.Await("start Dock");
  EXPECT_THAT(events_.lines(), ElementsAre("start Drive", "braking", "still", "start Dock"));
}

TEST_F(ExecutorTest, LeavesAHaltUnconfirmedIfItsHandlerThrows) {
  const auto executor = NewExecutor(
      {.executor_id = "base",
       .tree_ids = {"robot"},
       .on_status = [this](const absl::Status& status) { events_.Add(status.ToString()); }});
  executor->AddAction<SlowToStop>("Drive", {}, std::ref(events_));
  Connect(*executor);
  LoadAndRun(R"(<Drive jam="yes"/>)");
  events_.Await("start Drive");
  events_.Add("still");

  HaltWithoutWaiting();
  EXPECT_THAT(events_.Await("INTERNAL"), HasSubstr("the brake is jammed"));
  EXPECT_FALSE(HaltWithoutWaiting().confirmed());
  Resolve(v1::ResolveRequest::FAILED);
  EXPECT_TRUE(HaltWithoutWaiting().confirmed());
}

TEST_F(ExecutorTest, LetsNoSlowCodeDelayAnotherHaltOrTheDeadMansSwitch) {
  const auto block = [this](const std::string& where) {
    events_.Add("blocked in " + where);
    events_.Await("still");
  };
  Executor executor(connection_, {.executor_id = "base",
                                  .tree_ids = {"robot", "other"},
                                  .on_status = [&](const absl::Status&) { block("on_status"); }});
  executor.AddAction<SlowToStop>("Brake", {}, std::ref(events_));
  executor.AddAction("Deaf", [&](ActionContext& context) {
    const std::stop_callback callback(context.stop_token(), [&] { block("a stop callback"); });
    block("work");
    return true;
  });
  executor.AddAction("Drive", UntilHalted());
  Connect(executor);
  LoadAndRun("<Parallel><Deaf/><Brake/><Drive/></Parallel>");
  Must(controller_->LoadTree("other", "<Drive/>"));
  Must(controller_->Run("other", "order"));
  events_.Await("blocked in work");
  events_.Await("start ", 3);

  EXPECT_FALSE(HaltWithoutWaiting().confirmed());
  events_.Await("halt Drive");
  events_.Await("blocked in a stop callback");
  server_->process().Freeze();
  events_.Await("halt Drive", 2);
  events_.Add("still");
  server_->process().Signal(SIGCONT);
  EXPECT_TRUE(Eventually([&] { return HaltWithoutWaiting().confirmed(); }));
}

TEST_F(ExecutorTest, PassesUpdatesProgressAndOutputsWhileRunning) {
  const auto executor = NewExecutor();
  executor->AddAction("Follow",
                      [](ActionContext& context) {
                        const int speed = context.Input<int>("speed").value();
                        context.SetProgress({{"speed", speed}});
                        context.PublishOutput("actual", speed);
                        return Outcome::Running();
                      },
                      {.period = 1h});
  Connect(*executor);
  LoadAndRun(R"(<Follow speed="{wanted}" actual="{actual}"/>)", {{"wanted", 1}});

  for (const int speed : {1, 2, 3}) {
    Must(controller_->SetBlackboard("robot", {{"wanted", speed}}));
    EXPECT_TRUE(Eventually([&] {
      return Must(controller_->GetBlackboard("robot")).Get<int>("actual").value_or(0) == speed;
    }));
  }
  const v1::Tree tree = Must(controller_->GetTree("robot"));
  ASSERT_EQ(tree.running_size(), 1);
  EXPECT_EQ(Values(tree.running(0).progress()), (Values{{"speed", 3}}));
}

TEST_F(ExecutorTest, PutsAFailuresCauseInTheRunsRecord) {
  const auto executor = NewExecutor();
  executor->AddAction("Throw", [](ActionContext&) -> bool { throw std::runtime_error("oops"); });
  executor->AddInstant("Dawdle", [](ActionContext&) { return Outcome::Running(); });
  executor->AddAction("Grasp", [](ActionContext&) { return Outcome::Failure("slipped", 42); });
  Connect(*executor);
  LoadAndRun("<Fallback><Throw/><Dawdle/><Grasp/></Fallback>");

  const v1::RunRecord run = AwaitEnd();
  EXPECT_EQ(run.state(), v1::RunRecord::FAILED);
  EXPECT_EQ(run.failure().node(), "Grasp");
  EXPECT_EQ(run.failure().message(), "slipped");
  EXPECT_EQ(run.failure().code(), 42);
}

TEST_F(FeederTest, RefusesAReadingThatCanNeverBeTaken) {
  Feeder feeder = NewFeeder();
  EXPECT_THAT(feeder.Set({{"range", INFINITY}}), IsInvalid("\"range\" holds a number that is not"));
  EXPECT_THAT(feeder.Set({{"a\nb", 1}}), IsInvalid("control characters"));
  EXPECT_THAT(feeder.Set({{"a", 1}}, 0s), IsInvalid("ttl"));
  EXPECT_THAT(feeder.Send({.values = {{"a", 1}}, .on_expiry = {{"a", 0}}}), IsInvalid("ttl"));
  EXPECT_THAT(feeder.Send({.values = {{"a", 1}}, .ttl = 1s, .on_expiry = {{"b", 0}}}),
              IsInvalid("\"b\""));
  EXPECT_THAT(NewFeeder("").Set({{"a", 1}}), IsInvalid("tree_id or a selector"));

  Must(feeder.Send({.values = {{"a", 1}}, .selector = "not a selector"}));
  EXPECT_THAT(feeder.Flush(kPatience), IsInvalid("selector"));
  EXPECT_THAT(feeder.Flush(kPatience), IsOk());
}

TEST_F(FeederTest, DeliversTheLastOfAFloodAndOfAReadingSetJustBeforeItsEnd) {
  Must(controller_->LoadTree("robot", "<AlwaysSuccess/>"));
  {
    Feeder feeder = NewFeeder();
    for (int n = 1; n <= 5000; ++n) Must(feeder.Set({{"n", n}}, 1h));
    Must(feeder.Flush(kPatience));
    EXPECT_EQ(Must(controller_->GetBlackboard("robot")), (Values{{"n", 5000}}));
    Must(feeder.Set({{"n", "last"}}, 1h));
  }
  EXPECT_TRUE(Eventually([&] {
    return Must(controller_->GetBlackboard("robot")) == Values{{"n", "last"}};
  }));
}

TEST_F(FeederTest, CountsATtlFromWhenTheSensorWasRead) {
  Must(controller_->LoadTree("robot", "<AlwaysSuccess/>"));
  Feeder feeder = NewFeeder();
  Must(feeder.Send({.values = {{"old", true}, {"guarded", true}},
                    .ttl = 1h,
                    .on_expiry = {{"guarded", false}},
                    .taken_at = Clock::now() - 61min}));
  Must(feeder.Flush(kPatience));
  EXPECT_EQ(Must(controller_->GetBlackboard("robot")), (Values{{"guarded", false}}));
}

TEST_F(FeederTest, GivesARestartedServerItsLatestReadings) {
  Feeder feeder = NewFeeder();
  Must(feeder.Set({{"map", "north"}}, 1h));
  Must(feeder.Flush(kPatience));
  server_->Kill();
  server_->Start();
  Must(controller_->LoadTree("robot", "<AlwaysSuccess/>"));
  EXPECT_TRUE(Eventually([&] { return Must(controller_->GetBlackboard("robot")).Has("map"); }));
}

TEST_F(ControllerTest, SaysWhichServerIsDownAndCarriesOnWhenItIsBack) {
  Must(controller_->LoadTree("robot", "<AlwaysSuccess/>"));
  server_->Kill();
  const Controller hasty =
      Must(Controller::Connect({.address = connection_.address, .connect_timeout = 50ms}));
  EXPECT_THAT(hasty.GetTree("robot"),
              FailsWith(absl::StatusCode::kUnavailable, connection_.address));
  server_->Start();
  EXPECT_THAT(controller_->Halt("robot"), FailsWith(absl::StatusCode::kNotFound, "robot"));
}

TEST_F(ControllerTest, DialsAfreshAfterAnAttemptThatHangs) {
  Proxy proxy(connection_.address);
  proxy.Stall();
  const Controller controller =
      Must(Controller::Connect({.address = proxy.address(), .connect_timeout = 1s}));
  EXPECT_EQ(controller.ListHolds({}).status().code(), absl::StatusCode::kUnavailable);
  proxy.Strand();
  proxy.Flow();

  // gRPC by itself would stay with the first attempt for twenty of these calls.
  bool answered = false;
  for (int call = 0; call < 10 && !answered; ++call) answered = controller.ListHolds({}).ok();
  EXPECT_TRUE(answered);
}

TEST_F(ControllerTest, WarnsOfAStopThatMatchesNothing) {
  v1::PauseRequest request;
  request.set_hold_id("fire");
  request.set_selector("site=nroth");
  ::testing::internal::CaptureStderr();
  EXPECT_TRUE(Must(controller_->Pause(request)).matched_nothing());
  EXPECT_THAT(::testing::internal::GetCapturedStderr(), HasSubstr("site=nroth"));
}

TEST_F(ControllerTest, ReadsOnlyTheKeysAskedFor) {
  Must(controller_->LoadTree("robot", "<AlwaysSuccess/>"));
  Must(controller_->SetBlackboard("robot", {{"a", 1}, {"b", 2}, {"c", 3}}));
  EXPECT_EQ(Must(controller_->GetBlackboard("robot", {"a", "c"})), (Values{{"a", 1}, {"c", 3}}));
}

TEST_F(ControllerTest, WaitsForARunOnlyAsLongAsAsked) {
  LoadAndRun("<Drive/>");
  EXPECT_THAT(controller_->WaitForRun("robot", "order", 10ms),
              FailsWith(absl::StatusCode::kDeadlineExceeded, "still active"));
}

TEST_F(ControllerTest, WatchesUntilItIsCancelled) {
  v1::WatchRequest request;
  request.set_tree_id("robot");
  std::stop_source stop;
  auto watch = std::async(std::launch::async, [&] {
    return controller_->Watch(request,
                              [&](const v1::WatchResponse& response) {
                                if (response.snapshot_complete()) events_.Add("snapshot");
                                for (const v1::Event& event : response.events())
                                  events_.Add(v1::Event::Kind_Name(event.kind()));
                                return true;
                              },
                              {.timeout = kPatience, .stop = stop.get_token()});
  });
  events_.Await("snapshot");
  LoadAndRun("<AlwaysSuccess/>");
  events_.Await("RUN_ENDED");
  stop.request_stop();
  EXPECT_EQ(watch.get().code(), absl::StatusCode::kCancelled);
}

}  // namespace
}  // namespace grove::e2e
