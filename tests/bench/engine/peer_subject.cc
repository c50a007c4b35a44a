// The linters read this file even where the library is not installed.
#if __has_include(<behaviortree_cpp/bt_factory.h>)

#include <behaviortree_cpp/bt_factory.h>

#include "tests/bench/engine/subject.h"

namespace grove::bench {
namespace {

class PeerCondition final : public BT::ConditionNode {
 public:
  using ConditionNode::ConditionNode;
  static BT::PortsList providedPorts() { return {}; }

  BT::NodeStatus tick() override {
    return config().blackboard->get<bool>(registrationName()) ? BT::NodeStatus::SUCCESS
                                                              : BT::NodeStatus::FAILURE;
  }
};

class PeerRun final : public BT::StatefulActionNode {
 public:
  using StatefulActionNode::StatefulActionNode;
  static BT::PortsList providedPorts() { return {}; }

  BT::NodeStatus onStart() override { return BT::NodeStatus::RUNNING; }
  BT::NodeStatus onRunning() override { return BT::NodeStatus::RUNNING; }
  void onHalted() override {}
};

class PeerSubject final : public Subject {
 public:
  explicit PeerSubject(const Workload& workload) : workload_(workload) {
    for (const auto& [name, truth] : workload.conditions) {
      factory_.registerNodeType<PeerCondition>(name);
    }
    factory_.registerNodeType<PeerRun>("Run");
    factory_.registerSimpleAction("Do", [](BT::TreeNode&) { return BT::NodeStatus::SUCCESS; },
                                  {BT::InputPort<std::string>("goal")});
    factory_.registerBehaviorTreeFromText(workload.xml);
  }

  void Clear(size_t count) override {
    trees_.clear();
    trees_.reserve(count);
  }

  void CreateInstance() override { trees_.push_back(factory_.createTree("Main")); }

  void StartAll() override {
    for (BT::Tree& tree : trees_) {
      for (const auto& [key, truth] : workload_.conditions) tree.rootBlackboard()->set(key, truth);
      if (workload_.has_scripts) {
        tree.rootBlackboard()->set("battery", Workload::kBattery);
        tree.rootBlackboard()->set("mode", std::string(Workload::kMode));
      }
      tree.tickExactlyOnce();
    }
  }

  // With tickExactlyOnce, the cheapest of its ways to tick.
  bool Tick(size_t times) override {
    for (; times > 0; --times) {
      if (trees_.front().tickExactlyOnce() != BT::NodeStatus::RUNNING) return false;
    }
    return true;
  }

 private:
  const Workload workload_;
  BT::BehaviorTreeFactory factory_;
  std::vector<BT::Tree> trees_;
};

}  // namespace

void MakePeerSubject(const Workload& workload, std::unique_ptr<Subject>& subject) {
  subject = std::make_unique<PeerSubject>(workload);
}

}  // namespace grove::bench

#endif
