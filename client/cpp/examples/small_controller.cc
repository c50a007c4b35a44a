#include <iostream>

#include "grove/client/grove.h"

constexpr char kTree[] = R"(
<ReactiveSequence>
  <Condition ID="IsPathClear"/>
  <Action ID="Drive" goal="{goal}"/>
</ReactiveSequence>)";

absl::StatusOr<grove::v1::RunRecord> Deliver(const std::string& order, const std::string& goal) {
  const auto controller = grove::Controller::Connect(grove::ConnectionOptions::FromEnvironment());
  if (!controller.ok()) return controller.status();
  if (auto loaded = controller->LoadTree("robot-1", kTree); !loaded.ok()) return loaded.status();
  // The order names the run, so sending it again never drives twice.
  if (auto run = controller->Run("robot-1", order, {{"goal", goal}}); !run.ok()) return run;
  return controller->WaitForRun("robot-1", order, std::chrono::minutes(1));
}

int main() {
  const auto run = Deliver("order-1", "dock 4");
  if (!run.ok()) {
    std::cerr << run.status() << std::endl;
    return 1;
  }
  std::cout << grove::v1::RunRecord::State_Name(run->state()) << std::endl;
  return run->state() == grove::v1::RunRecord::SUCCEEDED ? 0 : 1;
}
