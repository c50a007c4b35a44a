#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <ostream>
#include <string>
#include <vector>

#include "grove/client/grove.h"
#include "tests/client/support.h"
#include "tests/e2e/process.h"

namespace grove::e2e {

// Drive, for as long as IsClear holds.
inline constexpr char kGuardedDrive[] =
    R"(<ReactiveSequence><Condition ID="IsClear"/><Action ID="Drive"/></ReactiveSequence>)";

// Polls `condition`, and returns false if it has not held within kPatience.
[[nodiscard]] bool Eventually(const std::function<bool()>& condition);

// Throws unless `status` is OK.
void Must(const absl::Status& status);
template <typename T>
T Must(absl::StatusOr<T> result) {
  Must(result.status());
  return *std::move(result);
}

std::string ReadFile(const std::string& path);

// One SDK's copy of the program that test_robot.cc describes.
struct RobotProgram {
  std::string name;
  std::vector<std::string> command;
  // NAME=VALUE.
  std::vector<std::string> environment;
};
std::vector<RobotProgram> RobotPrograms();
void PrintTo(const RobotProgram& program, std::ostream* out);

struct RobotOptions {
  std::string executor_id = "base";
  std::string tree_id = "robot";
  Duration lease = 2s;
};

// A test with a real server, which it starts by calling Serve. Its helpers throw on failure.
class ServerTest : public ::testing::Test {
 protected:
  // Stores in `dir_` unless `flags` has --in-memory or --store. `connection_` gets its address.
  void Serve(std::vector<std::string> flags = {"--in-memory"});
  // Fails if the server has died, or does not end cleanly on SIGTERM.
  void TearDown() override;

  // An executor of the tree "robot", whose lease outlasts any stall of a loaded machine.
  std::unique_ptr<Executor> NewExecutor(ExecutorOptions options = {.executor_id = "base",
                                                                   .tree_ids = {"robot"}}) const;
  static void Connect(Executor& executor);
  Feeder NewFeeder(const std::string& tree_id = "robot") const;
  static std::unique_ptr<Process> LaunchRobot(const RobotProgram& program,
                                              const ConnectionOptions& connection,
                                              const RobotOptions& options = {});

  // These are about the tree "robot" and its run "order".
  void LoadAndRun(const std::string& xml, const Values& values = {}) const;
  v1::RunRecord AwaitEnd() const;
  v1::WaitingFor AwaitWaitingFor(v1::WaitingFor::Kind kind) const;
  void Resolve(v1::ResolveRequest::Outcome outcome) const;
  v1::HaltResponse HaltWithoutWaiting() const;

  // An action that logs "start LEAF" and "halt LEAF" in `events_`, and ends only when halted.
  ActionFunction UntilHalted();

  TempDir dir_;
  std::optional<Server> server_;
  ConnectionOptions connection_ = {.connect_timeout = kPatience};
  std::optional<Controller> controller_;
  EventLog events_;
};

// Runs once for each SDK's robot: INSTANTIATE_TEST_SUITE_P(Sdk, …, ValuesIn(RobotPrograms())).
class RobotProcessTest : public ServerTest, public ::testing::WithParamInterface<RobotProgram> {};

}  // namespace grove::e2e
