#include <behaviortree_cpp/bt_factory.h>

#include "grove/btcpp/host.h"
#include "nodes.h"

int main() {
  BT::BehaviorTreeFactory factory;
  courier::RegisterNodes(factory);
  grove::btcpp::Host host(factory, {.executor = {.executor_id = "courier", .tree_ids = {"r1"}}});
  const absl::Status ended = host.Run();
  if (!ended.ok()) std::cerr << ended << "\n";
  return ended.ok() ? 0 : 1;
}
