// The nodes of an ordinary BehaviorTree.CPP program. They know nothing of Grove.

#pragma once

#include <behaviortree_cpp/bt_factory.h>

#include <deque>
#include <iostream>
#include <string>

namespace courier {

struct Route {
  std::deque<std::string> stops;
};

class Plan : public BT::SyncActionNode {
 public:
  using BT::SyncActionNode::SyncActionNode;
  static BT::PortsList providedPorts() {
    return {BT::InputPort<std::string>("to"), BT::OutputPort<Route>("route")};
  }

  BT::NodeStatus tick() override {
    setOutput("route", Route{{"hall", "lift", getInput<std::string>("to").value()}});
    return BT::NodeStatus::SUCCESS;
  }
};

class Follow : public BT::StatefulActionNode {
 public:
  using BT::StatefulActionNode::StatefulActionNode;
  static BT::PortsList providedPorts() { return {BT::InputPort<Route>("route")}; }

  BT::NodeStatus onStart() override {
    left_ = getInput<Route>("route").value();
    return BT::NodeStatus::RUNNING;
  }

  BT::NodeStatus onRunning() override {
    if (left_.stops.empty()) return BT::NodeStatus::SUCCESS;
    std::cout << "reached " << left_.stops.front() << std::endl;
    left_.stops.pop_front();
    return BT::NodeStatus::RUNNING;
  }

  void onHalted() override { std::cout << "braking" << std::endl; }

 private:
  Route left_;
};

inline void RegisterNodes(BT::BehaviorTreeFactory& factory) {
  factory.registerSimpleCondition("IsCharged",
                                  [](BT::TreeNode&) { return BT::NodeStatus::SUCCESS; });
  factory.registerNodeType<Plan>("Plan");
  factory.registerNodeType<Follow>("Follow");
}

}  // namespace courier
