#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "grove/client/clock.h"
#include "grove/client/connection.h"
#include "grove/client/value.h"
#include "grove/v1/tree_service.pb.h"

namespace grove {

struct CallOptions {
  // The call's deadline. If unset, 30 s more than the request's `wait`; for a stream, none.
  std::optional<Duration> timeout;
  // Cancels the call, which then returns CANCELLED.
  std::stop_token stop;
};

// Whether the run is neither queued nor active.
inline bool HasEnded(const v1::RunRecord& run) {
  return run.state() != v1::RunRecord::QUEUED && run.state() != v1::RunRecord::ACTIVE;
}

// A client of TreeService; tree_service.proto describes each call. Calls block, and are
// thread-safe. Copies share one connection.
//
// A call that is safe to repeat is sent again if it is cut off, and so is any call that a server
// refuses untouched, as when it is stopping or overloaded. An UNAVAILABLE or DEADLINE_EXCEEDED that
// reaches you may still have taken effect.
//
// A Halt or Pause that reaches no tree is OK, has `matched_nothing` set, and warns on stderr.
class Controller {
 public:
  // The server need not be up. Fails only for options that cannot work, such as a missing file.
  static absl::StatusOr<Controller> Connect(const ConnectionOptions& options);

  absl::StatusOr<v1::LoadTreeResponse> LoadTree(const v1::LoadTreeRequest& request,
                                                const CallOptions& call = {}) const;
  absl::StatusOr<v1::TickResponse> Tick(const v1::TickRequest& request,
                                        const CallOptions& call = {}) const;
  absl::StatusOr<v1::HaltResponse> Halt(const v1::HaltRequest& request,
                                        const CallOptions& call = {}) const;
  absl::StatusOr<v1::SetBlackboardResponse> SetBlackboard(const v1::SetBlackboardRequest& request,
                                                          const CallOptions& call = {}) const;
  absl::StatusOr<v1::GetBlackboardResponse> GetBlackboard(const v1::GetBlackboardRequest& request,
                                                          const CallOptions& call = {}) const;
  absl::StatusOr<v1::Tree> GetTree(const v1::GetTreeRequest& request,
                                   const CallOptions& call = {}) const;
  absl::StatusOr<v1::ListTreesResponse> ListTrees(const v1::ListTreesRequest& request,
                                                  const CallOptions& call = {}) const;
  absl::StatusOr<v1::HaltResponse> UnloadTree(const v1::UnloadTreeRequest& request,
                                              const CallOptions& call = {}) const;
  absl::StatusOr<v1::ValidateTreeResponse> ValidateTree(const v1::ValidateTreeRequest& request,
                                                        const CallOptions& call = {}) const;
  absl::StatusOr<v1::ListExecutorsResponse> ListExecutors(const v1::ListExecutorsRequest& request,
                                                          const CallOptions& call = {}) const;
  absl::StatusOr<v1::RunRecord> Run(const v1::RunRequest& request,
                                    const CallOptions& call = {}) const;
  absl::StatusOr<v1::RunRecord> GetRun(const v1::GetRunRequest& request,
                                       const CallOptions& call = {}) const;
  absl::StatusOr<v1::ListRunsResponse> ListRuns(const v1::ListRunsRequest& request,
                                                const CallOptions& call = {}) const;
  absl::StatusOr<v1::HaltResponse> Pause(const v1::PauseRequest& request,
                                         const CallOptions& call = {}) const;
  absl::StatusOr<v1::ResumeResponse> Resume(const v1::ResumeRequest& request,
                                            const CallOptions& call = {}) const;
  absl::StatusOr<v1::ListHoldsResponse> ListHolds(const v1::ListHoldsRequest& request,
                                                  const CallOptions& call = {}) const;
  absl::StatusOr<v1::ResolveResponse> Resolve(const v1::ResolveRequest& request,
                                              const CallOptions& call = {}) const;
  absl::StatusOr<v1::BatchTickResponse> BatchTick(const v1::BatchTickRequest& request,
                                                  const CallOptions& call = {}) const;
  absl::StatusOr<v1::ListEventsResponse> ListEvents(const v1::ListEventsRequest& request,
                                                    const CallOptions& call = {}) const;
  absl::StatusOr<v1::SetLabelsResponse> SetLabels(const v1::SetLabelsRequest& request,
                                                  const CallOptions& call = {}) const;
  absl::StatusOr<v1::ListRevisionsResponse> ListRevisions(const v1::ListRevisionsRequest& request,
                                                          const CallOptions& call = {}) const;
  absl::StatusOr<v1::Revision> GetRevision(const v1::GetRevisionRequest& request,
                                           const CallOptions& call = {}) const;
  absl::StatusOr<v1::ListResourcesResponse> ListResources(const v1::ListResourcesRequest& request,
                                                          const CallOptions& call = {}) const;
  absl::StatusOr<v1::Resource> SetResource(const v1::SetResourceRequest& request,
                                           const CallOptions& call = {}) const;
  absl::StatusOr<v1::Resource> Release(const v1::ReleaseRequest& request,
                                       const CallOptions& call = {}) const;
  absl::StatusOr<v1::GetOutcomesResponse> GetOutcomes(const v1::GetOutcomesRequest& request,
                                                      const CallOptions& call = {}) const;
  absl::StatusOr<v1::Debugging> SetBreakpoint(const v1::BreakpointRequest& request,
                                              const CallOptions& call = {}) const;
  absl::StatusOr<v1::Debugging> ClearBreakpoint(const v1::BreakpointRequest& request,
                                                const CallOptions& call = {}) const;
  absl::StatusOr<v1::ListBreakpointsResponse> ListBreakpoints(
      const v1::ListBreakpointsRequest& request, const CallOptions& call = {}) const;
  absl::StatusOr<v1::Debugging> Continue(const v1::ContinueRequest& request,
                                         const CallOptions& call = {}) const;
  absl::StatusOr<v1::ListFleetsResponse> ListFleets(const v1::ListFleetsRequest& request,
                                                    const CallOptions& call = {}) const;
  absl::StatusOr<v1::ListServersResponse> ListServers(const v1::ListServersRequest& request,
                                                      const CallOptions& call = {}) const;
  // Calls `on_response` on this thread for each message, until it returns false (OK) or the stream
  // ends (an error).
  absl::Status Watch(const v1::WatchRequest& request,
                     const std::function<bool(const v1::WatchResponse&)>& on_response,
                     const CallOptions& call = {}) const;
  // Watch, through restarts and lost links. Each new stream goes on from the last event's cursor,
  // and has `gap` set if there was none or it has been pruned. `on_lost` hears of each failed
  // attempt, and returns false to end with that error. A refusal or the timeout ends it too.
  absl::Status Follow(v1::WatchRequest request,
                      const std::function<bool(const v1::WatchResponse&)>& on_response,
                      const std::function<bool(const absl::Status&)>& on_lost = {},
                      CallOptions call = {}) const;

  // Short forms of the common calls.
  absl::StatusOr<v1::LoadTreeResponse> LoadTree(
      const std::string& tree_id, const std::string& xml,
      const std::map<std::string, std::string>& labels = {}) const;
  absl::StatusOr<v1::TickResponse> Tick(const std::string& tree_id,
                                        const Values& values = {}) const;
  // Check the response's `confirmed`: an OK status alone does not mean that the robot is still.
  absl::StatusOr<v1::HaltResponse> Halt(const std::string& tree_id,
                                        const std::string& reason = "") const;
  absl::Status SetBlackboard(const std::string& tree_id, const Values& values,
                             std::optional<Duration> ttl = std::nullopt) const;
  // The root's values, or those of `keys`, in as many calls as their size takes.
  absl::StatusOr<Values> GetBlackboard(const std::string& tree_id) const;
  absl::StatusOr<Values> GetBlackboard(const std::string& tree_id,
                                       const std::vector<std::string>& keys) const;
  absl::StatusOr<v1::Tree> GetTree(const std::string& tree_id) const;
  absl::StatusOr<v1::HaltResponse> UnloadTree(const std::string& tree_id) const;
  absl::StatusOr<v1::RunRecord> Run(const std::string& tree_id, const std::string& run_id,
                                    const Values& values = {}) const;
  // Run with `inputs`, which waits its turn if the tree is busy.
  absl::StatusOr<v1::RunRecord> Queue(const std::string& tree_id, const std::string& run_id,
                                      const Values& inputs, int priority = 0) const;
  // Waits for a run to end, through server restarts. DEADLINE_EXCEEDED if it is still queued or
  // active after `timeout`.
  absl::StatusOr<v1::RunRecord> WaitForRun(const std::string& tree_id, const std::string& run_id,
                                           Duration timeout) const;

 private:
  class Impl;
  explicit Controller(std::shared_ptr<Impl> impl);
  std::shared_ptr<Impl> impl_;
};

}  // namespace grove
