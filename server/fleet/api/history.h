#pragma once

#include "server/fleet/api/requests.h"

// The calls that read the history.
namespace grove::fleet::api {

absl::Status ListEvents(State& state, const v1::ListEventsRequest& request, const Caller& caller,
                        const Reply<v1::ListEventsResponse>& reply);
absl::Status SearchRuns(State& state, const v1::ListRunsRequest& request, const Caller& caller,
                        const Reply<v1::ListRunsResponse>& reply);

// Whether only the history could answer it, and then GetRun.
bool AsksForOldRun(const State& state, const v1::GetRunRequest& request);
absl::Status GetOldRun(State& state, const v1::GetRunRequest& request, const Caller& caller,
                       const Reply<v1::RunRecord>& reply);

// Whether a run that the tree has no record of may be in the history, and so must not begin
// unasked.
bool MayBeOldRun(const Station& station, const std::string& run_id);

// Looks such a run up. Later, unless `call` is abandoned, calls `then` with the loaded tree and the
// run's record. That is null if the tree's own records have the last word, as for a new ID. An
// error, here or from `then`, goes to `fail`.
using Recalled = std::function<absl::Status(Station&, const v1::RunRecord* old)>;
void RecallRun(State& state, const Station& station, const std::string& run_id, StreamId call,
               Recalled then, const std::function<void(const absl::Status&)>& fail);

}  // namespace grove::fleet::api
