#include <iostream>

#include "grove/client/grove.h"
#include "grove/engine/compile.h"
#include "grove/engine/tree.h"

// Plays controller and robot for one order, on the server that GROVE_SERVER names.
bool RunOrder() {
  const std::string xml = "<ReactiveSequence><IsPathClear/><Drive goal='dock'/></ReactiveSequence>";
  if (grove::engine::Compile({.xml = xml}).program == nullptr) return false;

  const auto connection = grove::ConnectionOptions::FromEnvironment();
  grove::Executor robot(connection, {.executor_id = "robot", .tree_ids = {"r1"}});
  robot.AddAction("Drive", [](grove::ActionContext& context) {
    std::cout << "driving to " << context.Input<std::string>("goal").value() << "\n";
    return true;
  });
  const grove::Controller server = grove::Controller::Connect(connection).value();
  return robot.Start().ok() && server.LoadTree("r1", xml).ok() &&
         server.Run("r1", "order", {{"IsPathClear", true}}).ok() &&
         server.WaitForRun("r1", "order", std::chrono::minutes(1)).value().state() ==
             grove::v1::RunRecord::SUCCEEDED;
}
