#pragma once

#include <behaviortree_cpp/basic_types.h>

#include "grove/btcpp/core/node.h"

namespace grove::btcpp::library {

// JSON if it comes back the same from that, and else the object itself.
core::Datum FromAny(const BT::Any& any);
// Text stays text, which getInput converts as it does a literal. Throws if it cannot be a `type`.
BT::Any ToAny(const core::Datum& datum, const BT::TypeInfo& type);

}  // namespace grove::btcpp::library
