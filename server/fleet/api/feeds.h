#pragma once

#include <optional>

#include "grove/v1/robot_service.pb.h"
#include "grove/v1/tree_service.pb.h"
#include "server/fleet/api/requests.h"

// The calls that write values: SetBlackboard and Feed. See requests.h and fleet.h.
namespace grove::fleet::api {

absl::Status SetBlackboard(State& state, const v1::SetBlackboardRequest& request,
                           const Caller& caller, const Reply<v1::SetBlackboardResponse>& reply);

std::optional<int> OnFeedMessage(State& state, const v1::FeedRequest& request, const Caller& caller,
                                 int first);
void OnFeedClosed(State& state, StreamId stream);

}  // namespace grove::fleet::api
