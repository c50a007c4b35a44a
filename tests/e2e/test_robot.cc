// The robot that the fault and access tests drive. Each SDK has one, and they behave alike.
//
// Arguments: EXECUTOR_ID TREE_ID LEASE_MS. The connection comes from the GROVE_ variables.
//
// It serves Drive (resumed if interrupted), Pick (asks) and Honk (fails). Each sets the progress
// {"execution": its ID}, and runs until it is halted or told to finish.
//
// Commands, one a line on stdin:
//   feed KEY true|false TTL_MS   sends the value now and every 50 ms, until KEY is fed otherwise
//   finish LEAF                  LEAF succeeds: the running one, or else the next
//
// Events, one flushed line each on stdout:
//   connected                    each time the executor is welcomed
//   fed KEY true|false           the first reading after a `feed` has been handed to the feeder
//   start LEAF ID                or, if it takes up the execution OLD, whose progress it was given:
//   resume LEAF ID OLD
//   halt LEAF ID
//   done LEAF ID
//   refused CODE                 such as UNAUTHENTICATED; it then exits with 1
//
// On SIGTERM it shuts down cleanly and exits with 0.

#include <poll.h>
#include <unistd.h>

#include <iostream>
#include <map>
#include <mutex>
#include <set>
#include <sstream>
#include <thread>

#include "grove/client/executor.h"
#include "grove/client/feeder.h"

namespace {

using std::chrono::milliseconds;

class TestRobot {
 public:
  explicit TestRobot(grove::Feeder feeder) : feeder_(std::move(feeder)) {}

  void Say(const std::string& event) {
    const std::lock_guard lock(mutex_);
    std::cout << event << std::endl;
  }

  grove::Outcome Act(grove::ActionContext& context) {
    const std::string name = context.leaf() + " " + context.execution_id();
    context.SetProgress({{"execution", context.execution_id()}});
    const auto old = context.resumed_progress().Get<std::string>("execution");
    Say(context.resumed() ? "resume " + name + " " + old.value_or("?") : "start " + name);
    bool done = false;
    while (!done && context.SleepFor(milliseconds(5))) {
      const std::lock_guard lock(mutex_);
      done = finishing_.erase(context.leaf()) > 0;
    }
    Say((done ? "done " : "halt ") + name);
    return done;
  }

  void ObeyAndFeed(const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      pollfd input = {STDIN_FILENO, POLLIN};
      if (std::cin.rdbuf()->in_avail() > 0 || poll(&input, 1, /*timeout=*/50) > 0) {
        std::string line;
        if (!std::getline(std::cin, line)) return;
        Obey(line);
      }
      for (const auto& [key, reading] : readings_) feeder_.Send(reading).IgnoreError();
    }
  }

 private:
  void Obey(const std::string& line) {
    std::string command;
    std::string name;
    bool value = false;
    int ttl = 0;
    std::istringstream(line) >> command >> name >> std::boolalpha >> value >> ttl;
    if (command == "finish") {
      const std::lock_guard lock(mutex_);
      finishing_.insert(name);
    } else if (command == "feed") {
      readings_[name] = {.values = {{name, value}}, .ttl = milliseconds(ttl)};
      feeder_.Send(readings_[name]).IgnoreError();
      Say("fed " + name + (value ? " true" : " false"));
    }
  }

  grove::Feeder feeder_;
  std::map<std::string, grove::Reading> readings_;
  std::mutex mutex_;
  std::set<std::string> finishing_;
};

}  // namespace

int main(int argc, char** argv) {
  if (argc != 4) return 2;
  std::ios::sync_with_stdio(false);  // So that in_avail sees what has been buffered.
  std::cin.tie(nullptr);
  std::cerr.tie(nullptr);
  const auto connection = grove::ConnectionOptions::FromEnvironment();
  TestRobot robot(grove::Feeder::Connect(connection, {.feeder_id = argv[1],
                                                      .tree_id = argv[2],
                                                      .on_status = [](const absl::Status&) {}})
                      .value());
  const std::jthread input([&](const std::stop_token& stop) { robot.ObeyAndFeed(stop); });

  grove::Executor executor(connection, {.executor_id = argv[1],
                                        .tree_ids = {argv[2]},
                                        .lease = milliseconds(std::stoi(argv[3])),
                                        .on_status = [&](const absl::Status& status) {
                                          if (status.ok()) return robot.Say("connected");
                                          std::cerr << status << std::endl;
                                        }});
  const auto act = [&](grove::ActionContext& context) { return robot.Act(context); };
  executor.AddAction("Drive", act, {.on_interrupt = grove::OnInterrupt::kResume});
  executor.AddAction("Pick", act, {.on_interrupt = grove::OnInterrupt::kAsk});
  executor.AddAction("Honk", act, {.on_interrupt = grove::OnInterrupt::kFail});
  const absl::Status status = executor.Run();
  if (!status.ok()) robot.Say("refused " + absl::StatusCodeToString(status.code()));
  return status.ok() ? 0 : 1;
}
