#pragma once

#include "grove/v1/tree_service.pb.h"
#include "server/fleet/api/requests.h"

// Breakpoints, and going on from them. See requests.h.
namespace grove::fleet::api {

absl::Status SetBreakpoint(State& state, const v1::BreakpointRequest& request, const Caller& caller,
                           const Reply<v1::Debugging>& reply);
absl::Status ClearBreakpoint(State& state, const v1::BreakpointRequest& request,
                             const Caller& caller, const Reply<v1::Debugging>& reply);
absl::Status Continue(State& state, const v1::ContinueRequest& request, const Caller& caller,
                      const Reply<v1::Debugging>& reply);
absl::StatusOr<v1::ListBreakpointsResponse> ListBreakpoints(
    const State& state, const v1::ListBreakpointsRequest& request);

}  // namespace grove::fleet::api
