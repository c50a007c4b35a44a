#include <gmock/gmock.h>
#include <grpcpp/channel.h>

#include <thread>

#include "grove/client/internal/dialer.h"
#include "grove/v1/robot_service.grpc.pb.h"
#include "grove/v1/tree_service.grpc.pb.h"
#include "tests/e2e/fixture.h"

namespace grove::e2e {
namespace {

using ::testing::ContainsRegex;
using ::testing::HasSubstr;

// How a call has ended, with its trailers.
struct Ending {
  Ending(grpc::Status status, const grpc::ClientContext& context) : status(std::move(status)) {
    for (const auto& [key, value] : context.GetServerTrailingMetadata()) {
      trailers[{key.begin(), key.end()}] = {value.begin(), value.end()};
    }
  }

  void ExpectRefusal(const std::string& what) const {
    EXPECT_EQ(status.error_code(), grpc::RESOURCE_EXHAUSTED);
    EXPECT_THAT(status.error_message(), HasSubstr(what));
    EXPECT_TRUE(trailers.contains("grove-untouched"));
    EXPECT_THAT(status.error_message(),
                HasSubstr("try again in " + trailers.at("grove-retry-after-ms") + " ms"));
  }

  grpc::Status status;
  std::map<std::string, std::string> trailers;
};

// A server that a few busy feeders fill.
class FullServerTest : public ServerTest {
 protected:
  void SetUp() override {
    Serve({"--in-memory", "--max-load", "1", "--http", "127.0.0.1:0"});
    channel_ = Must(client_internal::Dialer::Create(connection_)).NewChannel();
  }

  void TearDown() override {
    sensors_ = {};
    ServerTest::TearDown();
  }

  struct Robot {
    std::unique_ptr<Executor> executor;
    Feeder feeder;
  };

  Robot StartDriving(const Values& values = {}) {
    std::unique_ptr<Executor> executor = NewExecutor();
    executor->AddAction("Drive", UntilHalted());
    Connect(*executor);
    Feeder feeder = NewFeeder();
    Must(feeder.Set({{"IsClear", true}}));
    Must(feeder.Flush(kPatience));
    LoadAndRun(kGuardedDrive, values);
    events_.Await("start Drive");
    return {std::move(executor), std::move(feeder)};
  }

  void Fill() {
    sensors_ = std::jthread([this](const std::stop_token& stop) {
      std::vector<Feeder> feeders;
      while (feeders.size() < 40) {
        feeders.push_back(
            Must(Feeder::Connect(connection_, {.feeder_id = "crowd", .tree_id = "x"})));
      }
      for (int step = 0; !stop.stop_requested(); ++step, std::this_thread::sleep_for(10ms)) {
        for (Feeder& feeder : feeders) Must(feeder.Set({{"step", step}}, 1min));
      }
    });
    ASSERT_TRUE(Eventually([this] { return Load() > 0.015; }));
  }

  std::string Metrics() const {
    const std::string url = server_->process().output().Await("grove-server dashboard on ");
    Process curl({"curl", "-sS", "--noproxy", "*", url.substr(0, url.find('/', 8)) + "/metrics"});
    curl.Wait();
    std::string text;
    for (const std::string& line : curl.output().lines()) text += line + "\n";
    return text;
  }

  double Load() const {
    const std::string lead = "\ngrove_loop_load ";
    const std::string metrics = Metrics();
    return std::stod(metrics.substr(metrics.find(lead) + lead.size()));
  }

  Ending SayHello(const std::string& executor_id, bool at_work = false) {
    v1::ExecuteRequest request;
    v1::Hello& hello = *request.mutable_hello();
    hello.set_executor_id(executor_id);
    hello.set_process_id("process");
    hello.set_sequence(++hellos_);
    hello.add_tree_ids("other");
    if (at_work) {
      v1::Report& report = *hello.add_executions();
      report.set_execution_id("earlier");
      report.set_tree_id("other");
      report.set_state(v1::Report::HALTED);
    }
    grpc::ClientContext context;
    context.set_wait_for_ready(true);
    const auto stream = v1::RobotService::Stub(channel_).Execute(&context);
    stream->WriteLast(request, {});
    for (v1::ExecuteResponse response; stream->Read(&response);) {
    }
    return {stream->Finish(), context};
  }

  std::shared_ptr<grpc::Channel> channel_;
  std::jthread sensors_;
  uint64_t hellos_ = 0;
};

TEST_F(FullServerTest, RefusesNewRobotsOnlyAndSaysSoUntilTheLoadEnds) {
  ASSERT_TRUE(SayHello("regular").status.ok());
  Fill();
  std::optional<Ending> ending;
  ASSERT_TRUE(Eventually([&] {
    return !ending.emplace(SayHello("newcomer-" + std::to_string(hellos_))).status.ok();
  }));
  ending->ExpectRefusal("takes no new one");
  EXPECT_TRUE(SayHello("regular").status.ok());
  EXPECT_TRUE(SayHello("from-elsewhere", /*at_work=*/true).status.ok());
  EXPECT_THAT(Metrics(), HasSubstr("grove_overload_refusals_total{kind=\"robot\"} 1\n"));
  EXPECT_TRUE(Eventually(
      [&] { return server_->process().errors().find("load_full") != std::string::npos; }));

  sensors_ = {};
  EXPECT_TRUE(Eventually([&] { return SayHello("latecomer").status.ok(); }));
}

TEST_F(FullServerTest, RefusesAFloodOfReadsWhileGuardsAndHaltsGoOn) {
  Robot robot = StartDriving({{"map", std::string(2 << 20, 'x')}});
  Fill();

  v1::TreeService::Stub trees(channel_);
  v1::GetBlackboardRequest request;
  request.set_tree_id("robot");
  std::optional<Ending> ending;
  ASSERT_TRUE(Eventually([&] {
    for (int read = 0; read < 100; ++read) {
      grpc::ClientContext context;
      v1::GetBlackboardResponse response;
      ending.emplace(trees.GetBlackboard(&context, request, &response), context);
      if (!ending->status.ok()) return true;
    }
    return false;
  }));
  ending->ExpectRefusal("no time for this read");
  EXPECT_THAT(Metrics(), ContainsRegex("grove_overload_refusals_total.kind=.read.. [1-9]"));

  Must(robot.feeder.Set({{"IsClear", false}}));
  events_.Await("halt Drive");
  EXPECT_TRUE(controller_->Halt("robot").ok());
  EXPECT_TRUE(controller_->GetTree("robot").ok()) << "the SDK waits its turn";
}

TEST_F(FullServerTest, PacesAFeederWithoutLosingAGuardsBriefFlip) {
  Robot robot = StartDriving();
  Feeder& feeder = robot.feeder;
  Fill();

  int x = 0;
  ASSERT_TRUE(Eventually([&] {
    for (int i = 0; i < 3; ++i) Must(feeder.Set({{"IsClear", true}, {"x", ++x}}, 1min));
    return Metrics().find("\ngrove_overload_messages_saved_total 0\n") == std::string::npos;
  }));
  EXPECT_THAT(Metrics(), ContainsRegex("\ngrove_overload_messages_saved_total [1-9]"));
  for (const bool clear : {true, false, true}) Must(feeder.Set({{"IsClear", clear}}, 1min));
  events_.Await("halt Drive");
}

TEST_F(ServerTest, ASecondServerOnAPortSaysThatItIsInUse) {
  Serve();
  const std::string port = server_->address().substr(server_->address().rfind(':'));
  const auto second = LaunchServer({"--in-memory", "--listen", "localhost" + port});
  EXPECT_EQ(second->Wait(), 1);
  EXPECT_THAT(second->errors(), HasSubstr("localhost" + port + ": the port is in use"));
}

}  // namespace
}  // namespace grove::e2e
