#pragma once

#include "grove/v1/tree_service.pb.h"
#include "server/fleet/call.h"

// The calls that move trees on. See call.h.
namespace grove::fleet {

absl::Status Tick(Fleet& fleet, const v1::TickRequest& request, const Caller& caller,
                  const Reply<v1::TickResponse>& reply);
absl::Status BatchTick(Fleet& fleet, const v1::BatchTickRequest& request, const Caller& caller,
                       const Reply<v1::BatchTickResponse>& reply);
absl::Status Run(Fleet& fleet, const v1::RunRequest& request, const Caller& caller,
                 const Reply<v1::RunRecord>& reply);

}  // namespace grove::fleet
