#include "tests/e2e/fixture.h"

#include <algorithm>
#include <csignal>
#include <fstream>
#include <sstream>
#include <stdexcept>
#include <thread>

namespace grove::e2e {

std::vector<RobotProgram> RobotPrograms() {
  return {
      {"cpp", {GROVE_BIN_DIR "/grove-test-robot"}},
      {"python",
       {GROVE_PYTHON, GROVE_SOURCE_DIR "/tests/python/fault_robot.py"},
       {"PYTHONPATH=" GROVE_BIN_DIR "/../python"}},
  };
}

void PrintTo(const RobotProgram& program, std::ostream* out) { *out << program.name; }

bool Eventually(const std::function<bool()>& condition) {
  const Time deadline = Clock::now() + kPatience;
  for (Duration pause = 100us; !condition(); pause = std::min<Duration>(pause * 2, 20ms)) {
    if (Clock::now() > deadline) return false;
    std::this_thread::sleep_for(pause);
  }
  return true;
}

void Must(const absl::Status& status) {
  if (!status.ok()) throw std::runtime_error(status.ToString());
}

std::string ReadFile(const std::string& path) {
  std::ostringstream text;
  if (!(text << std::ifstream(path).rdbuf())) throw std::runtime_error("cannot read " + path);
  return text.str();
}

void ServerTest::Serve(std::vector<std::string> flags) {
  if (std::ranges::count(flags, "--in-memory") + std::ranges::count(flags, "--store") == 0) {
    flags.insert(flags.end(), {"--data-dir", dir_.Path("data")});
  }
  connection_.address = server_.emplace(std::move(flags)).address();
  controller_ = Must(Controller::Connect(connection_));
}

void ServerTest::TearDown() {
  if (!server_) return;
  server_->process().Signal(SIGCONT);
  server_->process().Signal(SIGTERM);
  EXPECT_EQ(server_->process().Wait(), 0);
  if (HasFailure()) {
    const std::string log = server_->process().errors();
    std::cerr << "The server's log ends:\n"
              << log.substr(log.size() - std::min<size_t>(log.size(), 8000));
  }
}

std::unique_ptr<Executor> ServerTest::NewExecutor(ExecutorOptions options) const {
  options.lease = kPatience;
  return std::make_unique<Executor>(connection_, std::move(options));
}

void ServerTest::Connect(Executor& executor) {
  Must(executor.Start());
  Must(executor.WaitUntilConnected(kPatience));
}

Feeder ServerTest::NewFeeder(const std::string& tree_id) const {
  return Must(Feeder::Connect(connection_, {.feeder_id = "sensors", .tree_id = tree_id}));
}

std::unique_ptr<Process> ServerTest::LaunchRobot(const RobotProgram& program,
                                                 const ConnectionOptions& connection,
                                                 const RobotOptions& options) {
  std::vector<std::string> command = program.command;
  command.insert(command.end(),
                 {options.executor_id, options.tree_id, std::to_string(options.lease / 1ms)});
  std::vector<std::string> environment = program.environment;
  environment.insert(environment.end(),
                     {"GROVE_SERVER=" + connection.address, "GROVE_TOKEN=" + connection.token,
                      "GROVE_CA=" + connection.ca_file, "GROVE_CERT=" + connection.cert_file,
                      "GROVE_KEY=" + connection.key_file});
  return std::make_unique<Process>(std::move(command), std::move(environment));
}

void ServerTest::LoadAndRun(const std::string& xml, const Values& values) const {
  Must(controller_->LoadTree("robot", xml));
  Must(controller_->Run("robot", "order", values));
}

v1::RunRecord ServerTest::AwaitEnd() const {
  return Must(controller_->WaitForRun("robot", "order", kPatience));
}

v1::WaitingFor ServerTest::AwaitWaitingFor(v1::WaitingFor::Kind kind) const {
  v1::Tree tree;
  const auto find = [&] {
    return std::ranges::find(tree.waiting_for(), kind, &v1::WaitingFor::kind);
  };
  if (Eventually([&] {
        tree = Must(controller_->GetTree("robot"));
        return find() != tree.waiting_for().end();
      })) {
    return *find();
  }
  throw std::runtime_error("never waited for " + v1::WaitingFor::Kind_Name(kind) + ":\n" +
                           tree.DebugString());
}

void ServerTest::Resolve(v1::ResolveRequest::Outcome outcome) const {
  v1::ResolveRequest request;
  request.set_tree_id("robot");
  request.set_outcome(outcome);
  Must(controller_->Resolve(request));
}

v1::HaltResponse ServerTest::HaltWithoutWaiting() const {
  v1::HaltRequest request;
  request.set_tree_id("robot");
  request.mutable_wait()->set_nanos(1'000'000);
  return Must(controller_->Halt(request));
}

ActionFunction ServerTest::UntilHalted() {
  return [this](ActionContext& context) {
    events_.Add("start " + context.leaf());
    const bool slept = context.SleepFor(Duration::max());
    events_.Add("halt " + context.leaf());
    return slept;
  };
}

}  // namespace grove::e2e
