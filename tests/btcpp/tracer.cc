// grove-btcpp-tracer library XML_FILE PLUGIN...  ticks the main tree in BehaviorTree.CPP.
// grove-btcpp-tracer grove TREE_ID PLUGIN...     serves the plugins' nodes to Grove.
// Both print what each call to a plugin's leaf returns.
// grove-btcpp-tracer plain TREE_ID               serves Drive with the SDK alone, for comparison.

#include <behaviortree_cpp/bt_factory.h>

#include <cstdio>
#include <iostream>

#include "grove/btcpp/host.h"

namespace {

class PlainDrive final : public grove::Action {
  grove::Outcome OnStart(grove::ActionContext& context) override {
    std::cout << "start Drive" << std::endl;
    return OnRunning(context);
  }
  grove::Outcome OnRunning(grove::ActionContext& /*context*/) override {
    return grove::Outcome::Running();
  }
  void OnHalted(grove::ActionContext& /*context*/) override {
    const auto now = std::chrono::steady_clock::now().time_since_epoch();
    std::cout << "halt Drive " << std::chrono::nanoseconds(now).count() << std::endl;
  }
};

void Trace(const BT::BehaviorTreeFactory& factory, BT::TreeNode& node) {
  const bool leaf = node.type() == BT::NodeType::ACTION || node.type() == BT::NodeType::CONDITION;
  if (!leaf || factory.builtinNodes().contains(node.registrationName())) return;
  node.setPostTickFunction([](BT::TreeNode& ticked, BT::NodeStatus status) {
    std::cout << "call " + ticked.registrationName() + " " + ticked.name() + " " +
                     BT::toStr(status) + "\n";
    return status;
  });
}

}  // namespace

int main(int argc, char** argv) {
  if (argc < 3) return 2;
  std::setvbuf(stdout, nullptr, _IOLBF, 0);
  const std::string mode = argv[1];
  const grove::ExecutorOptions executor = {
      .executor_id = mode, .tree_ids = {argv[2]}, .lease = std::chrono::seconds(30)};
  if (mode == "plain") {
    grove::Executor plain(grove::ConnectionOptions::FromEnvironment(), executor);
    plain.AddAction<PlainDrive>("Drive");
    return plain.Run().ok() ? 0 : 1;
  }

  BT::BehaviorTreeFactory factory;
  for (int i = 3; i < argc; ++i) factory.registerFromPlugin(argv[i]);
  const auto trace = [&](BT::TreeNode& node) { Trace(factory, node); };
  if (mode == "grove") {
    return grove::btcpp::Host(factory, {.executor = executor}, {.visitor = trace}).Run().ok() ? 0
                                                                                              : 1;
  }
  factory.registerScriptingEnum("THE_ANSWER", 42);
  factory.registerScriptingEnum("RED", 1);
  factory.registerScriptingEnum("BLUE", 2);
  const BT::Blackboard::Ptr blackboard = BT::Blackboard::create();
  blackboard->set("value", 3);
  BT::Tree tree = factory.createTreeFromFile(argv[2], blackboard);
  tree.applyVisitor([&](BT::TreeNode* node) { trace(*node); });
  return tree.tickWhileRunning() == BT::NodeStatus::SUCCESS ? 0 : 1;
}
