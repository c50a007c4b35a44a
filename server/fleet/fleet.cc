#include "server/fleet/fleet.h"

#include "server/fleet/api/debugging.h"
#include "server/fleet/api/describe.h"
#include "server/fleet/api/feeds.h"
#include "server/fleet/api/history.h"
#include "server/fleet/api/invariants.h"
#include "server/fleet/api/labels.h"
#include "server/fleet/api/load.h"
#include "server/fleet/api/overview.h"
#include "server/fleet/api/queries.h"
#include "server/fleet/api/resolve.h"
#include "server/fleet/api/resources.h"
#include "server/fleet/api/restore.h"
#include "server/fleet/api/robots.h"
#include "server/fleet/api/runs.h"
#include "server/fleet/api/statistics.h"
#include "server/fleet/api/stop.h"
#include "server/fleet/api/tick.h"

namespace grove::fleet {

Fleet::Fleet(Environment& environment, const Limits& limits, bool durable, uint64_t boot_id)
    : state_(std::make_unique<State>(environment, limits, durable, boot_id, &api::LoseExecutor)) {}

Fleet::~Fleet() = default;

void Fleet::AdvanceTo(Time time) {
  Context& context = state_->context;
  context.now = std::max(context.now, time);
  if (context.alarms.next() <= context.now) {
    const Duration slice_end = context.ReadStopwatch() + kSlice;
    while (context.alarms.RingOne(context.now) && context.ReadStopwatch() < slice_end) {
    }
  }
  state_->stations.Sweep();
  state_->commons.executors.Sweep();
}

Time Fleet::now() const { return state_->context.now; }
Time Fleet::next_alarm() const { return state_->context.alarms.next(); }
Duration Fleet::wall_offset() const { return state_->context.wall_offset; }
void Fleet::SetWallOffset(Duration offset) { state_->context.wall_offset = offset; }
google::protobuf::Timestamp Fleet::WallNow() const { return state_->context.Wall(now()); }
const Stats& Fleet::stats() const { return state_->context.stats; }
void Fleet::Abandon(StreamId call) { state_->context.waits.Abandon(call); }

std::shared_ptr<const store::Batch> Fleet::TakeBatch() {
  return state_->commons.ledger.TakeBatch();
}
void Fleet::Committed(const absl::Status& status) { state_->commons.ledger.Committed(status); }
const absl::Status& Fleet::store_health() const { return state_->commons.ledger.health(); }
std::shared_ptr<HistoryReads> Fleet::TakeReads() { return state_->commons.archive.Take(); }
void Fleet::ReadsDone(HistoryReads& reads) { state_->commons.archive.Finish(reads); }
void Fleet::SaveClock() {
  state_->commons.ledger.SaveClock();
  state_->commons.chronicle.Flush();
}
bool Fleet::all_stored() const { return state_->commons.ledger.idle(); }

std::shared_ptr<const ParsedValues> Fleet::ParseAhead(
    const google::protobuf::Message& request) const {
  return std::make_shared<const ParsedValues>(request, state_->context.limits);
}

absl::StatusOr<std::shared_ptr<const PreparedLoad>> Fleet::PrepareLoad(
    const v1::LoadTreeRequest& request) const {
  GROVE_ASSIGN_OR_RETURN(PreparedLoad load,
                         api::PrepareLoad(request, state_->context.limits, state_->sources));
  return std::make_shared<const PreparedLoad>(std::move(load));
}

absl::StatusOr<v1::ValidateTreeResponse> Fleet::ValidateTree(
    const v1::ValidateTreeRequest& request) {
  return api::ValidateTree(request);
}

absl::Status Fleet::OpenWatch(StreamId stream, const v1::WatchRequest& request) {
  GROVE_ASSIGN_OR_RETURN(Target target, Target::Parse(request.tree_id(), request.selector()));
  return state_->commons.watchers.Open(stream, std::move(target), request.cursor());
}

std::optional<v1::WatchResponse> Fleet::PullWatch(StreamId stream) {
  return state_->commons.watchers.Pull(
      stream, [](const Labelled& tree, Watchers::Detail detail, v1::Tree& out) {
        if (detail == Watchers::Detail::kSummary) return api::Summarize(Stations::Of(tree), out);
        api::DescribeInFull(Stations::Of(tree), 0, out);
      });
}

void Fleet::CloseWatch(StreamId stream) { state_->commons.watchers.Close(stream); }

Footprint Fleet::footprint() const {
  return {state_->stations.size(), state_->commons.executors.size(), state_->early_readings.size(),
          state_->context.waits.size()};
}

absl::Status Fleet::Restore(store::Store& store, Duration unix_time) {
  return api::Restore(*state_, store, unix_time);
}

absl::Status Fleet::LoadTree(const PreparedLoad& load, const Caller& caller,
                             const Reply<v1::LoadTreeResponse>& reply) {
  return api::LoadTree(*state_, load, caller, reply);
}

absl::Status Fleet::Tick(const v1::TickRequest& request, const Caller& caller,
                         const Reply<v1::TickResponse>& reply) {
  return api::Tick(*state_, request, caller, reply);
}

absl::Status Fleet::BatchTick(const v1::BatchTickRequest& request, const Caller& caller,
                              const Reply<v1::BatchTickResponse>& reply) {
  return api::BatchTick(*state_, request, caller, reply);
}

absl::Status Fleet::Run(const v1::RunRequest& request, const Caller& caller,
                        const Reply<v1::RunRecord>& reply) {
  return api::Run(*state_, request, caller, reply);
}

absl::Status Fleet::GetRun(const v1::GetRunRequest& request, const Caller& caller,
                           const Reply<v1::RunRecord>& reply) {
  if (api::AsksForOldRun(*state_, request)) return api::GetOldRun(*state_, request, caller, reply);
  return api::GetRun(*state_, request, caller, reply);
}

absl::Status Fleet::SearchRuns(const v1::ListRunsRequest& request, const Caller& caller,
                               const Reply<v1::ListRunsResponse>& reply) {
  return api::SearchRuns(*state_, request, caller, reply);
}

absl::Status Fleet::ListEvents(const v1::ListEventsRequest& request, const Caller& caller,
                               const Reply<v1::ListEventsResponse>& reply) {
  return api::ListEvents(*state_, request, caller, reply);
}

absl::Status Fleet::SetBlackboard(const v1::SetBlackboardRequest& request, const Caller& caller,
                                  const Reply<v1::SetBlackboardResponse>& reply) {
  return api::SetBlackboard(*state_, request, caller, reply);
}

absl::Status Fleet::Halt(const v1::HaltRequest& request, const Caller& caller,
                         const Reply<v1::HaltResponse>& reply) {
  return api::Halt(*state_, request, caller, reply);
}

absl::Status Fleet::UnloadTree(const v1::UnloadTreeRequest& request, const Caller& caller,
                               const Reply<v1::HaltResponse>& reply) {
  return api::UnloadTree(*state_, request, caller, reply);
}

absl::Status Fleet::Pause(const v1::PauseRequest& request, const Caller& caller,
                          const Reply<v1::HaltResponse>& reply) {
  return api::Pause(*state_, request, caller, reply);
}

absl::Status Fleet::Resume(const v1::ResumeRequest& request, const Caller& caller,
                           const Reply<v1::ResumeResponse>& reply) {
  return api::Resume(*state_, request, caller, reply);
}

absl::Status Fleet::Resolve(const v1::ResolveRequest& request, const Caller& caller,
                            const Reply<v1::ResolveResponse>& reply) {
  return api::Resolve(*state_, request, caller, reply);
}

absl::Status Fleet::SetLabels(const v1::SetLabelsRequest& request, const Caller& caller,
                              const Reply<v1::SetLabelsResponse>& reply) {
  return api::SetLabels(*state_, request, caller, reply);
}

absl::Status Fleet::SetResource(const v1::SetResourceRequest& request, const Caller& caller,
                                const Reply<v1::Resource>& reply) {
  return api::SetResource(*state_, request, caller, reply);
}

absl::Status Fleet::Release(const v1::ReleaseRequest& request, const Caller& caller,
                            const Reply<v1::Resource>& reply) {
  return api::Release(*state_, request, caller, reply);
}

absl::Status Fleet::SetBreakpoint(const v1::BreakpointRequest& request, const Caller& caller,
                                  const Reply<v1::Debugging>& reply) {
  return api::SetBreakpoint(*state_, request, caller, reply);
}

absl::Status Fleet::ClearBreakpoint(const v1::BreakpointRequest& request, const Caller& caller,
                                    const Reply<v1::Debugging>& reply) {
  return api::ClearBreakpoint(*state_, request, caller, reply);
}

absl::Status Fleet::Continue(const v1::ContinueRequest& request, const Caller& caller,
                             const Reply<v1::Debugging>& reply) {
  return api::Continue(*state_, request, caller, reply);
}

absl::Status Fleet::GetOutcomes(const v1::GetOutcomesRequest& request, const Caller& caller,
                                const Reply<v1::GetOutcomesResponse>& reply) {
  return api::GetOutcomes(*state_, request, caller, reply);
}

absl::StatusOr<v1::ListBreakpointsResponse> Fleet::ListBreakpoints(
    const v1::ListBreakpointsRequest& request) const {
  return api::ListBreakpoints(*state_, request);
}

absl::StatusOr<v1::ListResourcesResponse> Fleet::ListResources(
    const v1::ListResourcesRequest& request) const {
  return api::ListResources(*state_, request);
}

absl::StatusOr<v1::ListRevisionsResponse> Fleet::ListRevisions(
    const v1::ListRevisionsRequest& request) const {
  return api::ListRevisions(*state_, request);
}

absl::StatusOr<v1::Revision> Fleet::GetRevision(const v1::GetRevisionRequest& request) const {
  return api::GetRevision(*state_, request);
}

absl::StatusOr<v1::Tree> Fleet::GetTree(const v1::GetTreeRequest& request) const {
  return api::GetTree(*state_, request);
}

absl::StatusOr<v1::ListTreesResponse> Fleet::ListTrees(const v1::ListTreesRequest& request) const {
  return api::ListTrees(*state_, request);
}

absl::StatusOr<v1::GetBlackboardResponse> Fleet::GetBlackboard(
    const v1::GetBlackboardRequest& request) const {
  return api::GetBlackboard(*state_, request);
}

absl::StatusOr<v1::ListRunsResponse> Fleet::ListRuns(const v1::ListRunsRequest& request) const {
  return api::ListRuns(*state_, request);
}

absl::StatusOr<v1::ListExecutorsResponse> Fleet::ListExecutors(
    const v1::ListExecutorsRequest& request) const {
  return api::ListExecutors(*state_, request);
}

absl::StatusOr<v1::ListHoldsResponse> Fleet::ListHolds(const v1::ListHoldsRequest& request) const {
  return api::ListHolds(*state_, request);
}

std::optional<int> Fleet::OnFeedMessage(const v1::FeedRequest& request, const Caller& caller,
                                        int first) {
  return api::OnFeedMessage(*state_, request, caller, first);
}

void Fleet::OnFeedClosed(StreamId stream) { api::OnFeedClosed(*state_, stream); }

void Fleet::OnExecuteMessage(const v1::ExecuteRequest& request, const Caller& caller) {
  api::OnExecuteMessage(*state_, request, caller);
}

void Fleet::OnExecuteDrained(StreamId stream) { api::OnExecuteDrained(*state_, stream); }

void Fleet::OnExecuteClosed(StreamId stream) { api::OnExecuteClosed(*state_, stream); }

absl::StatusOr<bool> Fleet::Survey(const std::string& selector, std::string& after,
                                   std::vector<TreeBrief>& found) const {
  return api::Survey(*state_, selector, after, found);
}

absl::StatusOr<TreeGlimpse> Fleet::Glimpse(const std::string& tree_id, bool with_statuses) const {
  return api::Glimpse(*state_, tree_id, with_statuses);
}

bool Fleet::CountExecutors(std::string& after, ExecutorCounts& counts) const {
  return api::CountExecutors(*state_, after, counts);
}

absl::Status Fleet::CheckInvariants() const { return api::CheckInvariants(*state_); }

bool Fleet::TickWaits(const std::string& tree_id) const {
  const Station* station = state_->stations.Find(tree_id);
  return station != nullptr && station->mission() != nullptr && station->mission()->waiting();
}

absl::Status Fleet::CheckStored(const std::string& tree_id, const std::string* row) const {
  return api::CheckStored(*state_, tree_id, row);
}

}  // namespace grove::fleet
