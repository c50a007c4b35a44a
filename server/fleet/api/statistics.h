#pragma once

#include "grove/v1/tree_service.pb.h"
#include "server/fleet/api/requests.h"

namespace grove::fleet::api {

// Reads the history a page at a time, so that other readers have their turns in between.
absl::Status GetOutcomes(State& state, const v1::GetOutcomesRequest& request, const Caller& caller,
                         const Reply<v1::GetOutcomesResponse>& reply);

}  // namespace grove::fleet::api
