#pragma once

#include <behaviortree_cpp/bt_factory.h>

#include <memory>

#include "grove/btcpp/core/node.h"
#include "grove/btcpp/host.h"

namespace grove::btcpp::library {

// `place.leaf` is the ID of a registered node.
std::unique_ptr<core::Node> MakeLeaf(const BT::BehaviorTreeFactory& factory,
                                     const Surroundings& surroundings, const core::Place& place,
                                     const core::Data& ports);
// `place.leaf` is the ID of a registered tree.
std::unique_ptr<core::Node> MakeLocalTree(BT::BehaviorTreeFactory& factory,
                                          const Surroundings& surroundings,
                                          const core::Place& place);

}  // namespace grove::btcpp::library
