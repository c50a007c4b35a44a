#pragma once

#include "grove/v1/tree_service.pb.h"
#include "server/fleet/api/requests.h"

// The calls that change nothing.
namespace grove::fleet::api {

absl::StatusOr<v1::Tree> GetTree(const State& state, const v1::GetTreeRequest& request);
absl::StatusOr<v1::ListTreesResponse> ListTrees(const State& state,
                                                const v1::ListTreesRequest& request);
absl::StatusOr<v1::GetBlackboardResponse> GetBlackboard(const State& state,
                                                        const v1::GetBlackboardRequest& request);
absl::StatusOr<v1::ListRunsResponse> ListRuns(const State& state,
                                              const v1::ListRunsRequest& request);
absl::StatusOr<v1::ListExecutorsResponse> ListExecutors(const State& state,
                                                        const v1::ListExecutorsRequest& request);
absl::StatusOr<v1::ListHoldsResponse> ListHolds(const State& state,
                                                const v1::ListHoldsRequest& request);

}  // namespace grove::fleet::api
