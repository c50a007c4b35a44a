#include <csignal>

#include "tests/e2e/fixture.h"

namespace grove::e2e {
namespace {

using LifecycleTest = ServerTest;

// Returns what the server said as it refused to start.
std::string Refusal(std::vector<std::string> flags) {
  const auto server = LaunchServer(std::move(flags));
  EXPECT_THAT(server->Wait(), AllOf(::testing::Gt(0), ::testing::Lt(127)));
  EXPECT_THAT(server->output().lines(), IsEmpty());
  return server->errors();
}

TEST_F(LifecycleTest, SigtermEndsTheServerCleanlyAndItsMissionGoesOnAfterwards) {
  Serve({});
  const auto executor = NewExecutor();
  executor->AddAction("Drive", [this](ActionContext&) {
    events_.Add("start");
    events_.Await("arrive");
    return true;
  });
  Connect(*executor);
  Feeder feeder = NewFeeder();
  Must(feeder.Set({{"IsClear", true}}, 1h));
  LoadAndRun(kGuardedDrive);
  events_.Await("start");

  server_->process().Signal(SIGTERM);
  EXPECT_EQ(server_->process().Wait(), 0);
  events_.Add("arrive");
  server_->Start();
  EXPECT_EQ(AwaitEnd().state(), v1::RunRecord::SUCCEEDED);
  EXPECT_EQ(events_.Count("start"), 1);
}

TEST_F(LifecycleTest, APortInUseIsAnError) {
  Serve();
  EXPECT_THAT(Refusal({"--in-memory", "--listen", server_->address()}),
              HasSubstr(server_->address()));
}

TEST_F(LifecycleTest, ASecondServerOnOneDataDirectoryIsRefused) {
  Serve({});
  EXPECT_THAT(Refusal({"--data-dir", dir_.Path("data"), "--listen", "127.0.0.1:0"}),
              HasSubstr(dir_.Path("data")));
  EXPECT_THAT(controller_->LoadTree("robot", "<Drive/>"), IsOk());
}

TEST_F(LifecycleTest, TheServerRefusesToListenBeyondLoopbackWithoutTlsAndTokens) {
  const std::string tokens = dir_.Write("tokens", "viewer wall 0123456789abcdef\n");
  EXPECT_THAT(Refusal({"--in-memory", "--listen", "0.0.0.0:0"}), HasSubstr("--insecure"));
  EXPECT_THAT(Refusal({"--in-memory", "--listen", "0.0.0.0:0", "--tokens", tokens}),
              HasSubstr("--insecure"));
}

}  // namespace
}  // namespace grove::e2e
