#pragma once

#include "grove/v1/tree_service.pb.h"
#include "server/fleet/call.h"

// The calls that stop trees, and the one that lets them go on. See call.h.
namespace grove::fleet {

absl::Status Halt(Fleet& fleet, const v1::HaltRequest& request, const Caller& caller,
                  const Reply<v1::HaltResponse>& reply);
absl::Status UnloadTree(Fleet& fleet, const v1::UnloadTreeRequest& request, const Caller& caller,
                        const Reply<v1::HaltResponse>& reply);
absl::Status Pause(Fleet& fleet, const v1::PauseRequest& request, const Caller& caller,
                   const Reply<v1::HaltResponse>& reply);
absl::Status Resume(Fleet& fleet, const v1::ResumeRequest& request, const Caller& caller,
                    const Reply<v1::ResumeResponse>& reply);

}  // namespace grove::fleet
