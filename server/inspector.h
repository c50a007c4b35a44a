#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <map>
#include <string>

#include "absl/functional/function_ref.h"

namespace grove::fleet {
class Fleet;
}

namespace grove::server {

// How many calls have ended, by method name and then by canonical code.
using RpcCounts = std::map<std::string, std::array<uint64_t, 17>>;

// Runs a function on a fleet's event loop and waits for it, or does not if the fleet has ended. Any
// other thread may call it. Every halt waits meanwhile, so the function should copy a bounded
// amount and format nothing.
using Inspection = absl::FunctionRef<void(const fleet::Fleet&)>;
using Inspector = std::function<void(Inspection)>;

}  // namespace grove::server
