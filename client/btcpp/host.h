#pragma once

#include <behaviortree_cpp/bt_factory.h>

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "grove/btcpp/options.h"

namespace grove::btcpp {

// What a BehaviorTree.CPP program sets up around its tree.
struct Surroundings {
  // For keys that nodes read directly, such as Nav2's "node". They stay on the robot.
  BT::Blackboard::Ptr blackboard = BT::Blackboard::create();
  // Called for each node once it is made, as Tree::applyVisitor would.
  std::function<void(BT::TreeNode&)> visitor;
  // Trees that are registered with the factory, each to be offered as one action under its ID.
  std::vector<std::string> local_trees;
};

// Offers a factory's actions and conditions to Grove. No two nodes are ticked or halted at once,
// though not always from one thread. Constructors run one at a time, beside those calls.
//
//   grove::btcpp::Host host(factory, {.executor = {.executor_id = "base", .tree_ids = {"r1"}}});
//   return host.Run().ok() ? 0 : 1;
class Host {
 public:
  // `factory` must outlive the host, and not change once it has started.
  Host(BT::BehaviorTreeFactory& factory, HostOptions options, Surroundings surroundings = {});
  // Calls Shutdown.
  ~Host();

  // Waits until the robot is still, makes the nodes of the trees that are loaded, and begins
  // serving in the background. The server need not be up. Fails for options that cannot work.
  absl::Status Start();
  // For main(): as Start, and then as Executor::Run.
  absl::Status Run();
  // Halts every node, and waits until the robot is still.
  void Shutdown();

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace grove::btcpp
