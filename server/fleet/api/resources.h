#pragma once

#include "grove/v1/tree_service.pb.h"
#include "server/fleet/api/requests.h"

// The calls about shared resources. See requests.h.
namespace grove::fleet::api {

absl::StatusOr<v1::ListResourcesResponse> ListResources(const State& state,
                                                        const v1::ListResourcesRequest& request);
absl::Status SetResource(State& state, const v1::SetResourceRequest& request, const Caller& caller,
                         const Reply<v1::Resource>& reply);
absl::Status Release(State& state, const v1::ReleaseRequest& request, const Caller& caller,
                     const Reply<v1::Resource>& reply);

}  // namespace grove::fleet::api
