#pragma once

#include "grove/v1/tree_service.pb.h"
#include "server/fleet/api/requests.h"

// The calls that stop trees, and those that let them go on. See requests.h.
namespace grove::fleet::api {

absl::Status Halt(State& state, const v1::HaltRequest& request, const Caller& caller,
                  const Reply<v1::HaltResponse>& reply);
absl::Status UnloadTree(State& state, const v1::UnloadTreeRequest& request, const Caller& caller,
                        const Reply<v1::HaltResponse>& reply);
absl::Status Pause(State& state, const v1::PauseRequest& request, const Caller& caller,
                   const Reply<v1::HaltResponse>& reply);
absl::Status Resume(State& state, const v1::ResumeRequest& request, const Caller& caller,
                    const Reply<v1::ResumeResponse>& reply);

}  // namespace grove::fleet::api
