#pragma once

#include "absl/functional/function_ref.h"
#include "server/fleet/api/state.h"

namespace grove::fleet::api {

// See Fleet::CheckInvariants.
absl::Status CheckInvariants(const State& state);

// See Fleet::CheckStored. `row` is the tree's, as of the last batch that was taken.
absl::Status CheckStored(const State& state, const std::string& tree_id, const std::string* row);

}  // namespace grove::fleet::api
