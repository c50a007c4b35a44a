#pragma once

#include "server/fleet/api/state.h"
#include "server/fleet/base/overview.h"

// See the methods of Fleet with these names.
namespace grove::fleet::api {

absl::StatusOr<bool> Survey(const State& state, const std::string& selector, std::string& after,
                            std::vector<TreeBrief>& found);
absl::StatusOr<TreeGlimpse> Glimpse(const State& state, const std::string& tree_id,
                                    bool with_statuses);
bool CountExecutors(const State& state, std::string& after, ExecutorCounts& counts);

}  // namespace grove::fleet::api
