#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "grove/v1/robot_service.pb.h"
#include "grove/v1/tree_service.pb.h"
#include "server/fleet/base/caller.h"
#include "server/fleet/base/environment.h"
#include "server/fleet/base/history_reads.h"
#include "server/fleet/base/limits.h"
#include "server/fleet/base/overview.h"
#include "server/fleet/base/stats.h"
#include "server/store/store.h"

namespace grove::fleet {

struct PreparedLoad;
struct State;

// The whole state of a server, and the only way to it. It does no I/O and reads no clock: requests
// and time go in, and commands and batches come out. Not thread-safe, except where it says so.
//
// Its driver calls AdvanceTo before each request and at next_alarm(), and after each commits what
// TakeBatch gives and reads what TakeReads gives.
class Fleet {
 public:
  // With `durable` false, all but the history counts as stored at once. `boot_id` must be random,
  // since it makes IDs unique across restarts.
  Fleet(Environment& environment, const Limits& limits, bool durable, uint64_t boot_id);
  ~Fleet();

  // Fills a new fleet from the store, and sets now() to where the service clock stopped.
  // `unix_time` is the time now. After an error, the fleet must not be used.
  absl::Status Restore(store::Store& store, Duration unix_time);

  // Time is on the service clock. Does what is due for one slice at most, so that a crowd of timers
  // delays no halt.
  void AdvanceTo(Time time);
  Time now() const;
  Time next_alarm() const;
  // What to add to the service clock to get Unix time.
  Duration wall_offset() const;
  void SetWallOffset(Duration offset);

  // The next batch to commit, or null. Answer each with Committed.
  std::shared_ptr<const store::Batch> TakeBatch();
  void Committed(const absl::Status& status);
  // The next reading of the history, or null; one urgent and one other at a time. Perform each on
  // any thread, and hand it to ReadsDone.
  std::shared_ptr<HistoryReads> TakeReads();
  void ReadsDone(HistoryReads& reads);
  // Not OK while the store fails.
  const absl::Status& store_health() const;
  // Before a planned stop: has the time stored too. All is stored once all_stored() is true.
  void SaveClock();
  bool all_stored() const;

  // The slow parts of requests, for any thread. ParseAhead's result goes into Caller::parsed, with
  // that same request.
  std::shared_ptr<const ParsedValues> ParseAhead(const google::protobuf::Message& request) const;
  absl::StatusOr<std::shared_ptr<const PreparedLoad>> PrepareLoad(
      const v1::LoadTreeRequest& request) const;
  static absl::StatusOr<v1::ValidateTreeResponse> ValidateTree(
      const v1::ValidateTreeRequest& request);

  // TreeService's commands. Each returns an error, having changed nothing, or else calls `reply`
  // once, unless Abandon comes first.
  absl::Status LoadTree(const PreparedLoad& load, const Caller& caller,
                        const Reply<v1::LoadTreeResponse>& reply);
  absl::Status Tick(const v1::TickRequest& request, const Caller& caller,
                    const Reply<v1::TickResponse>& reply);
  absl::Status BatchTick(const v1::BatchTickRequest& request, const Caller& caller,
                         const Reply<v1::BatchTickResponse>& reply);
  absl::Status Run(const v1::RunRequest& request, const Caller& caller,
                   const Reply<v1::RunRecord>& reply);
  absl::Status GetRun(const v1::GetRunRequest& request, const Caller& caller,
                      const Reply<v1::RunRecord>& reply);
  absl::Status SetBlackboard(const v1::SetBlackboardRequest& request, const Caller& caller,
                             const Reply<v1::SetBlackboardResponse>& reply);
  absl::Status Halt(const v1::HaltRequest& request, const Caller& caller,
                    const Reply<v1::HaltResponse>& reply);
  absl::Status UnloadTree(const v1::UnloadTreeRequest& request, const Caller& caller,
                          const Reply<v1::HaltResponse>& reply);
  absl::Status Pause(const v1::PauseRequest& request, const Caller& caller,
                     const Reply<v1::HaltResponse>& reply);
  absl::Status Resume(const v1::ResumeRequest& request, const Caller& caller,
                      const Reply<v1::ResumeResponse>& reply);
  absl::Status Resolve(const v1::ResolveRequest& request, const Caller& caller,
                       const Reply<v1::ResolveResponse>& reply);
  absl::Status SetLabels(const v1::SetLabelsRequest& request, const Caller& caller,
                         const Reply<v1::SetLabelsResponse>& reply);
  absl::Status SetResource(const v1::SetResourceRequest& request, const Caller& caller,
                           const Reply<v1::Resource>& reply);
  absl::Status Release(const v1::ReleaseRequest& request, const Caller& caller,
                       const Reply<v1::Resource>& reply);
  absl::Status SetBreakpoint(const v1::BreakpointRequest& request, const Caller& caller,
                             const Reply<v1::Debugging>& reply);
  absl::Status ClearBreakpoint(const v1::BreakpointRequest& request, const Caller& caller,
                               const Reply<v1::Debugging>& reply);
  absl::Status Continue(const v1::ContinueRequest& request, const Caller& caller,
                        const Reply<v1::Debugging>& reply);
  absl::Status GetOutcomes(const v1::GetOutcomesRequest& request, const Caller& caller,
                           const Reply<v1::GetOutcomesResponse>& reply);
  // The ListRuns call. The method of that name sees only the last --max-runs, and takes no filter.
  absl::Status SearchRuns(const v1::ListRunsRequest& request, const Caller& caller,
                          const Reply<v1::ListRunsResponse>& reply);
  absl::Status ListEvents(const v1::ListEventsRequest& request, const Caller& caller,
                          const Reply<v1::ListEventsResponse>& reply);
  // The caller has gone. What it asked for stands, and nothing waits on its behalf.
  void Abandon(StreamId call);

  // TreeService's queries.
  absl::StatusOr<v1::Tree> GetTree(const v1::GetTreeRequest& request) const;
  absl::StatusOr<v1::ListTreesResponse> ListTrees(const v1::ListTreesRequest& request) const;
  absl::StatusOr<v1::GetBlackboardResponse> GetBlackboard(
      const v1::GetBlackboardRequest& request) const;
  absl::StatusOr<v1::ListRunsResponse> ListRuns(const v1::ListRunsRequest& request) const;
  absl::StatusOr<v1::ListExecutorsResponse> ListExecutors(
      const v1::ListExecutorsRequest& request) const;
  absl::StatusOr<v1::ListHoldsResponse> ListHolds(const v1::ListHoldsRequest& request) const;
  absl::StatusOr<v1::ListResourcesResponse> ListResources(
      const v1::ListResourcesRequest& request) const;
  absl::StatusOr<v1::ListRevisionsResponse> ListRevisions(
      const v1::ListRevisionsRequest& request) const;
  absl::StatusOr<v1::Revision> GetRevision(const v1::GetRevisionRequest& request) const;
  absl::StatusOr<v1::ListBreakpointsResponse> ListBreakpoints(
      const v1::ListBreakpointsRequest& request) const;

  // Watch. Pull after opening, and after each message has been written, until there is none.
  // One whose cursor has been pruned is ended by Environment::Close.
  absl::Status OpenWatch(StreamId stream, const v1::WatchRequest& request);
  std::optional<v1::WatchResponse> PullWatch(StreamId stream);
  void CloseWatch(StreamId stream);

  // Feed and Execute, whose streams go by `caller.id`. No message may come from a stream that
  // either side has closed.
  //
  // Applies readings from number `first` on, for one slice at most. If some are left, returns where
  // to go on from, which must come before the stream's next message.
  std::optional<int> OnFeedMessage(const v1::FeedRequest& request, const Caller& caller,
                                   int first = 0);
  void OnFeedClosed(StreamId stream);
  void OnExecuteMessage(const v1::ExecuteRequest& request, const Caller& caller);
  void OnExecuteDrained(StreamId stream);
  // The executor keeps its lease.
  void OnExecuteClosed(StreamId stream);

  // For the dashboard and the metrics. Those with `after` do a bounded piece of the work from that
  // ID on, move it, and say whether there is more.
  const Stats& stats() const;
  google::protobuf::Timestamp WallNow() const;
  absl::StatusOr<bool> Survey(const std::string& selector, std::string& after,
                              std::vector<TreeBrief>& found) const;
  absl::StatusOr<TreeGlimpse> Glimpse(const std::string& tree_id, bool with_statuses) const;
  bool CountExecutors(std::string& after, ExecutorCounts& counts) const;

  // For tests. Each returns Internal, and what is wrong. The second requires that a tree with no
  // change waiting would be stored as `row`, which is null for none.
  absl::Status CheckInvariants() const;
  absl::Status CheckStored(const std::string& tree_id, const std::string* row) const;
  // Whether a tick of this tree waits for an answer, and so puts off new values.
  bool TickWaits(const std::string& tree_id) const;
  Footprint footprint() const;

 private:
  std::unique_ptr<State> state_;
};

}  // namespace grove::fleet
