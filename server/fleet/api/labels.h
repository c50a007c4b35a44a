#pragma once

#include "grove/v1/tree_service.pb.h"
#include "server/fleet/api/requests.h"

namespace grove::fleet::api {

// See requests.h.
absl::Status SetLabels(State& state, const v1::SetLabelsRequest& request, const Caller& caller,
                       const Reply<v1::SetLabelsResponse>& reply);

}  // namespace grove::fleet::api
