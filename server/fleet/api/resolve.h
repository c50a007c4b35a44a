#pragma once

#include "grove/v1/tree_service.pb.h"
#include "server/fleet/api/requests.h"

namespace grove::fleet::api {

// See requests.h.
absl::Status Resolve(State& state, const v1::ResolveRequest& request, const Caller& caller,
                     const Reply<v1::ResolveResponse>& reply);

}  // namespace grove::fleet::api
