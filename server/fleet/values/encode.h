#pragma once

#include <string>

#include "server/fleet/base/types.h"

namespace grove::fleet {

// The wire form of a google.protobuf.Value. Building that message first would take an allocation
// for each item and a map for each object, on the thread that sends halts.
std::string Encode(const Value& value);

}  // namespace grove::fleet
