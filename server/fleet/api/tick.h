#pragma once

#include "grove/v1/tree_service.pb.h"
#include "server/fleet/api/requests.h"

// The calls that move trees on. See requests.h.
namespace grove::fleet::api {

absl::Status Tick(State& state, const v1::TickRequest& request, const Caller& caller,
                  const Reply<v1::TickResponse>& reply);
absl::Status BatchTick(State& state, const v1::BatchTickRequest& request, const Caller& caller,
                       const Reply<v1::BatchTickResponse>& reply);

}  // namespace grove::fleet::api
