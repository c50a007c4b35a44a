#pragma once

#include "grove/v1/tree_service.pb.h"
#include "server/fleet/api/requests.h"

// The calls that move trees on. See requests.h.
namespace grove::fleet::api {

absl::Status Tick(State& state, const v1::TickRequest& request, const Caller& caller,
                  const Reply<v1::TickResponse>& reply);
absl::Status BatchTick(State& state, const v1::BatchTickRequest& request, const Caller& caller,
                       const Reply<v1::BatchTickResponse>& reply);
absl::Status Run(State& state, const v1::RunRequest& request, const Caller& caller,
                 const Reply<v1::RunRecord>& reply);

}  // namespace grove::fleet::api
