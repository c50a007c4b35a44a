#include <map>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "google/protobuf/text_format.h"
#include "tests/e2e/fixture.h"

namespace grove::e2e {
namespace {

using Code = absl::StatusCode;

constexpr char kControllerToken[] = "controller-secret-0123";
constexpr char kViewerToken[] = "viewer-secret-0123456";
constexpr char kRobotToken[] = "robot-secret-01234567";
constexpr char kWrongToken[] = "robot-secret-01234568";

std::string WriteTokens(const TempDir& dir) {
  return dir.Write("tokens",
                   absl::StrCat("controller dispatch ", kControllerToken, "\nviewer wall ",
                                kViewerToken, "\nrobot r1 ", kRobotToken, " robot arm-*\n"));
}

struct Rpc {
  std::string name;
  bool reads_only;
  std::function<absl::Status(const Controller&)> call;
  Code if_allowed = Code::kOk;
};

template <typename Request, typename Response>
auto Calling(absl::StatusOr<Response> (Controller::*method)(const Request&, const CallOptions&)
                 const,
             const std::string& text) {
  Request request;
  EXPECT_TRUE(google::protobuf::TextFormat::ParseFromString(text, &request)) << text;
  return [=](const Controller& controller) { return (controller.*method)(request, {}).status(); };
}

// Each is about the robot's own tree, and they go in this order.
std::vector<Rpc> EveryTreeRpc() {
  const std::string tree = "tree_id: 'robot' ";
  const auto watch = [](const Controller& controller) {
    v1::WatchRequest request;
    request.set_tree_id("robot");
    return controller.Watch(request, [](const v1::WatchResponse&) { return false; });
  };
  return {
      {"LoadTree", false, Calling(&Controller::LoadTree, tree + "xml: '<AlwaysSuccess/>'")},
      {"Tick", false, Calling(&Controller::Tick, tree)},
      {"BatchTick", false, Calling(&Controller::BatchTick, "tree_ids: 'robot'")},
      {"Run", false, Calling(&Controller::Run, tree)},
      {"SetBlackboard", false,
       Calling(&Controller::SetBlackboard,
               tree + "values { fields { key: 'k' value { bool_value: true } } }")},
      {"Pause", false, Calling(&Controller::Pause, tree + "hold_id: 'h'")},
      {"Resume", false, Calling(&Controller::Resume, "hold_id: 'h'")},
      {"Resolve", false, Calling(&Controller::Resolve, tree + "outcome: RETRY"),
       Code::kFailedPrecondition},
      {"Halt", false, Calling(&Controller::Halt, tree)},
      {"GetTree", true, Calling(&Controller::GetTree, tree)},
      {"GetBlackboard", true, Calling(&Controller::GetBlackboard, tree)},
      {"GetRun", true, Calling(&Controller::GetRun, tree)},
      {"ListRuns", true, Calling(&Controller::ListRuns, tree)},
      {"ListTrees", true, Calling(&Controller::ListTrees, "")},
      {"ListHolds", true, Calling(&Controller::ListHolds, "")},
      {"ListExecutors", true, Calling(&Controller::ListExecutors, "")},
      {"ValidateTree", true, Calling(&Controller::ValidateTree, "xml: '<AlwaysSuccess/>'")},
      {"SetLabels", false,
       Calling(&Controller::SetLabels, tree + "labels { key: 'a' value: 'b' }")},
      {"SetResource", false, Calling(&Controller::SetResource, "resource: 'lift' capacity: 2")},
      {"Release", false, Calling(&Controller::Release, "resource: 'lift'"), Code::kNotFound},
      {"ListResources", true, Calling(&Controller::ListResources, "")},
      {"ListEvents", true, Calling(&Controller::ListEvents, tree)},
      {"ListRevisions", true, Calling(&Controller::ListRevisions, "")},
      {"GetRevision", true, Calling(&Controller::GetRevision, "revision: 'none'"), Code::kNotFound},
      {"GetOutcomes", true, Calling(&Controller::GetOutcomes, tree)},
      {"SetBreakpoint", false, Calling(&Controller::SetBreakpoint, tree + "node_id: 0")},
      {"ListBreakpoints", true, Calling(&Controller::ListBreakpoints, "")},
      {"ClearBreakpoint", false, Calling(&Controller::ClearBreakpoint, tree)},
      {"Continue", false, Calling(&Controller::Continue, tree), Code::kFailedPrecondition},
      {"ListFleets", true, Calling(&Controller::ListFleets, "")},
      {"ListServers", true, Calling(&Controller::ListServers, "")},
      {"Watch", true, watch},
      {"UnloadTree", false, Calling(&Controller::UnloadTree, tree)},
  };
}

class RoleTest : public ServerTest {
 protected:
  void SetUp() override {
    connection_.token = kControllerToken;
    Serve({"--in-memory", "--log-level", "debug", "--tokens", WriteTokens(dir_)});
  }

  void TearDown() override {
    ServerTest::TearDown();
    EXPECT_THAT(server_->process().errors(), ::testing::Not(HasSubstr("secret-")));
  }

  ConnectionOptions As(const std::string& token) const {
    ConnectionOptions options = connection_;
    options.token = token;
    return options;
  }

  Code Feed(const std::string& token, const std::string& tree_id,
            const std::string& selector = "") const {
    Feeder feeder = Must(Feeder::Connect(As(token), {"f", tree_id, selector, Ignore}));
    feeder.Set({{"IsClear", true}}).IgnoreError();
    return feeder.Flush(kPatience).code();
  }

  Code Execute(const std::string& token, std::vector<std::string> tree_ids,
               const std::string& selector = "") const {
    Executor executor(As(token), {"r1", std::move(tree_ids), selector, kPatience, Ignore});
    executor.AddAction("Drive", [](ActionContext&) { return true; });
    Must(executor.Start());
    return executor.WaitUntilConnected(kPatience).code();
  }

  static void Ignore(const absl::Status& /*status*/) {}
};

TEST_F(RoleTest, EachRoleMayCallOnlyItsOwnTreeRpcs) {
  const std::vector<Rpc> rpcs = EveryTreeRpc();
  ASSERT_EQ(rpcs.size(), v1::TickRequest::descriptor()->file()->service(0)->method_count());
  for (const Rpc& rpc : rpcs) {
    SCOPED_TRACE(rpc.name);
    const auto code = [&](const std::string& token) {
      return rpc.call(Must(Controller::Connect(As(token)))).code();
    };
    EXPECT_EQ(code(""), Code::kUnauthenticated);
    EXPECT_EQ(code(kWrongToken), Code::kUnauthenticated);
    EXPECT_EQ(code(kRobotToken), Code::kPermissionDenied);
    EXPECT_EQ(code(kViewerToken), rpc.reads_only ? rpc.if_allowed : Code::kPermissionDenied);
    EXPECT_EQ(code(kControllerToken), rpc.if_allowed);
  }
}

TEST_F(RoleTest, OnlyRobotsAndControllersMayFeedAndExecute) {
  const std::map<std::string, Code> expected = {{"", Code::kUnauthenticated},
                                                {kWrongToken, Code::kUnauthenticated},
                                                {kViewerToken, Code::kPermissionDenied},
                                                {kRobotToken, Code::kOk},
                                                {kControllerToken, Code::kOk}};
  for (const auto& [token, code] : expected) {
    EXPECT_EQ(Feed(token, "robot"), code) << token;
    EXPECT_EQ(Execute(token, {"robot"}), code) << token;
  }
}

TEST_F(RoleTest, ARobotIsConfinedToItsOwnTrees) {
  Must(controller_->LoadTree("robot-2", "<Drive/>"));
  EXPECT_EQ(Feed(kRobotToken, "arm-7"), Code::kOk);
  EXPECT_EQ(Execute(kRobotToken, {"robot", "arm-7"}), Code::kOk);
  EXPECT_EQ(Feed(kRobotToken, "robot-2"), Code::kPermissionDenied);
  EXPECT_EQ(Execute(kRobotToken, {"robot", "robot-2"}), Code::kPermissionDenied);

  // Whether a selector is refused or narrowed, it must not reach the other robot's tree.
  Feed(kRobotToken, "", "*");
  EXPECT_TRUE(Must(controller_->GetBlackboard("robot-2")).empty());
  Executor executor(As(kRobotToken), {.executor_id = "r1", .selector = "*", .on_status = Ignore});
  executor.AddAction("Drive", UntilHalted());
  Must(executor.Start());
  executor.WaitUntilConnected(kPatience).IgnoreError();
  const v1::TickResponse tick = Must(controller_->Tick("robot-2"));
  ASSERT_EQ(tick.waiting_for_size(), 1);
  EXPECT_EQ(tick.waiting_for(0).kind(), v1::WaitingFor::NO_EXECUTOR);
}

class TlsTest : public RobotProcessTest {
 protected:
  void SetUp() override {
    Issue("ca", "");
    Issue("server", "ca");
    Issue("client", "ca");
    Issue("stranger", "");
    connection_.ca_file = dir_.Path("ca.pem");
    connection_.token = kControllerToken;
  }

  // Writes NAME.pem and NAME.key, signed by `issuer` or else by itself.
  void Issue(const std::string& name, const std::string& issuer) const {
    std::vector<std::string> command = absl::StrSplit(
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1 -addext "
        "subjectAltName=IP:127.0.0.1",
        ' ');
    command.insert(command.end(), {"-subj", "/CN=" + name, "-keyout", dir_.Path(name + ".key"),
                                   "-out", dir_.Path(name + ".pem")});
    if (!issuer.empty()) {
      command.insert(command.end(),
                     {"-CA", dir_.Path(issuer + ".pem"), "-CAkey", dir_.Path(issuer + ".key")});
    }
    Process openssl(command);
    ASSERT_EQ(openssl.Wait(), 0) << openssl.errors();
  }

  void ServeTls(std::vector<std::string> flags) {
    flags.insert(flags.end(), {"--in-memory", "--tokens", WriteTokens(dir_), "--tls-cert",
                               dir_.Path("server.pem"), "--tls-key", dir_.Path("server.key")});
    Serve(flags);
  }

  ConnectionOptions With(const std::function<void(ConnectionOptions&)>& change) const {
    ConnectionOptions options = connection_;
    change(options);
    return options;
  }

  void CompleteAnOrder() const {
    const auto robot =
        LaunchRobot(GetParam(), With([](auto& options) { options.token = kRobotToken; }));
    robot->WriteLine("feed IsClear true 30000");
    robot->WriteLine("finish Drive");
    LoadAndRun(kGuardedDrive);
    EXPECT_EQ(AwaitEnd().state(), v1::RunRecord::SUCCEEDED) << robot->errors();
  }

  void ExpectNoConnection(ConnectionOptions options) const {
    options.connect_timeout = 300ms;
    EXPECT_EQ(Must(Controller::Connect(options)).GetTree("robot").status().code(),
              Code::kUnavailable);
    const auto robot = LaunchRobot(GetParam(), options);
    EXPECT_TRUE(Eventually([&] { return absl::StrContains(robot->errors(), "UNAVAILABLE"); }));
    EXPECT_EQ(robot->output().Count("connected"), 0);
  }
};

TEST_P(TlsTest, ServesOnlyClientsThatSpeakTlsAndTrustTheServer) {
  ServeTls({});
  CompleteAnOrder();
  ExpectNoConnection(With([](auto& options) { options.ca_file = ""; }));
  ExpectNoConnection(With([this](auto& options) { options.ca_file = dir_.Path("stranger.pem"); }));
}

TEST_P(TlsTest, WithAClientCaServesOnlyClientsThatItVouchesFor) {
  connection_.cert_file = dir_.Path("client.pem");
  connection_.key_file = dir_.Path("client.key");
  ServeTls({"--tls-client-ca", dir_.Path("ca.pem")});
  CompleteAnOrder();
  ExpectNoConnection(With([](auto& options) { options.cert_file = options.key_file = ""; }));
  ExpectNoConnection(With([this](auto& options) {
    options.cert_file = dir_.Path("stranger.pem");
    options.key_file = dir_.Path("stranger.key");
  }));
}

TEST_P(TlsTest, ARobotThatIsRefusedForGoodSaysWhyAndEnds) {
  ServeTls({});
  const auto unknown =
      LaunchRobot(GetParam(), With([](auto& options) { options.token = kWrongToken; }));
  const auto astray = LaunchRobot(
      GetParam(), With([](auto& options) { options.token = kRobotToken; }), {.tree_id = "robot-2"});
  EXPECT_EQ(unknown->output().Await("refused "), "UNAUTHENTICATED");
  EXPECT_EQ(astray->output().Await("refused "), "PERMISSION_DENIED");
  EXPECT_EQ(unknown->Wait(), 1);
}

INSTANTIATE_TEST_SUITE_P(Sdk, TlsTest, ::testing::ValuesIn(RobotPrograms()));

}  // namespace
}  // namespace grove::e2e
