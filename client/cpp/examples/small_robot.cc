#include <iostream>
#include <thread>

#include "grove/client/grove.h"

grove::Outcome Drive(grove::ActionContext& context) {
  std::cout << "driving to " << context.Input<std::string>("goal").value() << std::endl;
  const bool arrived = context.SleepFor(std::chrono::seconds(2));  // False once it is halted.
  std::cout << (arrived ? "arrived" : "stopped") << std::endl;
  return arrived;
}

int main() {
  const auto connection = grove::ConnectionOptions::FromEnvironment();

  auto feeder = grove::Feeder::Connect(connection, {.feeder_id = "lidar", .tree_id = "robot-1"});
  const std::jthread lidar([&](const std::stop_token& stop) {
    while (feeder.ok() && !stop.stop_requested()) {
      feeder->Set({{"IsPathClear", true}}, /*ttl=*/std::chrono::seconds(1)).IgnoreError();
      std::this_thread::sleep_for(std::chrono::milliseconds(100));
    }
  });

  grove::Executor executor(connection, {.executor_id = "base-1", .tree_ids = {"robot-1"}});
  executor.AddAction("Drive", Drive, {.on_interrupt = grove::OnInterrupt::kResume});
  const absl::Status status = executor.Run();  // Until SIGINT or SIGTERM.
  if (!status.ok()) std::cerr << status << std::endl;
  return status.ok() ? 0 : 1;
}
