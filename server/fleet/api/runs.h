#pragma once

#include "grove/v1/tree_service.pb.h"
#include "server/fleet/api/requests.h"

// The calls that give orders and wait for them. See requests.h.
namespace grove::fleet::api {

absl::Status Run(State& state, const v1::RunRequest& request, const Caller& caller,
                 const Reply<v1::RunRecord>& reply);
// Replies only with what is stored, so that no crash can take back an outcome.
absl::Status GetRun(State& state, const v1::GetRunRequest& request, const Caller& caller,
                    const Reply<v1::RunRecord>& reply);

// The record of a known run, or null if `run_id` is empty or would do for a new one.
absl::StatusOr<const v1::RunRecord*> LookUpRun(const Station& station, const std::string& run_id);
// FailedPrecondition while a run is active or queued.
absl::Status CheckIdle(const Station& station);

}  // namespace grove::fleet::api
