#pragma once

#include <span>

#include "grove/v1/tree_service.pb.h"
#include "server/fleet/call.h"
#include "server/fleet/sources.h"

// The calls that load trees, write values and settle executions. See call.h.
namespace grove::fleet {

absl::Status LoadTree(Fleet& fleet, PreparedLoad load, const Caller& caller,
                      const Reply<v1::LoadTreeResponse>& reply);
absl::Status SetBlackboard(Fleet& fleet, const v1::SetBlackboardRequest& request,
                           const Caller& caller, const Reply<v1::SetBlackboardResponse>& reply);
absl::Status Resolve(Fleet& fleet, const v1::ResolveRequest& request, const Caller& caller,
                     const Reply<v1::ResolveResponse>& reply);

// Writes to all of the loaded trees or to none. Returns the ticket that a reply must wait for.
absl::StatusOr<Ticket> WriteToAll(std::span<Station* const> stations, const Writes& writes);

}  // namespace grove::fleet
