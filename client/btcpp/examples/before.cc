#include <behaviortree_cpp/bt_factory.h>

#include "nodes.h"

int main() {
  BT::BehaviorTreeFactory factory;
  courier::RegisterNodes(factory);
  BT::Tree tree = factory.createTreeFromFile("./courier.xml");
  return tree.tickWhileRunning() == BT::NodeStatus::SUCCESS ? 0 : 1;
}
