#include "server/fleet/api/tick.h"

#include <fmt/format.h>

#include <memory>

#include "server/fleet/api/describe.h"
#include "server/fleet/api/history.h"
#include "server/fleet/api/runs.h"
#include "server/fleet/base/text.h"
#include "server/fleet/values/convert.h"

namespace grove::fleet::api {
namespace {

constexpr size_t kLargestBatch = 10'000;

v1::NodeStatus StatusOf(const v1::RunRecord& run) {
  switch (run.state()) {
    case v1::RunRecord::ACTIVE:
    case v1::RunRecord::QUEUED:
      return v1::RUNNING;
    case v1::RunRecord::SUCCEEDED:
      return v1::SUCCESS;
    case v1::RunRecord::FAILED:
    case v1::RunRecord::FAULTED:
      return v1::FAILURE;
    case v1::RunRecord::SKIPPED:
      return v1::SKIPPED;
    default:
      return v1::IDLE;
  }
}

// What TickResponse and BatchTickResponse.Result have in common.
template <typename Outcome>
void FillOutcome(const Station& station, const v1::RunRecord& run, Outcome& out) {
  out.set_status(StatusOf(run));
  if (run.state() == v1::RunRecord::FAULTED) *out.mutable_fault() = run.failure();
  if (&run == &station.runs().latest() && station.obstructed()) {
    ListObstacles(station, *out.mutable_waiting_for());
  }
}

using TickDone = std::function<void(const v1::RunRecord&)>;

// One tree's part of a Tick or a BatchTick.
struct TickOrder {
  std::string run_id;
  bool exactly_once = false;
  absl::StatusOr<Writes> writes = Writes();
};

TickOrder ParseTick(const State& state, const v1::TickRequest& request, const Caller& caller) {
  TickOrder order{request.run_id(), request.exactly_once()};
  if (request.has_values() || request.has_ttl() || request.has_on_expiry()) {
    order.writes =
        ParseWrites(request, state.context.now, ControllerOf(caller), caller, state.context.limits);
  }
  return order;
}

// Calls `done`, at once or later, unless it returns an error.
absl::Status TickStation(State& state, Station& station, const TickOrder& order, TickDone done) {
  const Limits& limits = state.context.limits;
  GROVE_RETURN_IF_ERROR(order.writes.status());
  GROVE_ASSIGN_OR_RETURN(const v1::RunRecord* known, LookUpRun(station, order.run_id));
  if (known != nullptr && known->state() != v1::RunRecord::ACTIVE) {
    if (known == &station.runs().latest()) Station::Edit(station).mission().TakeOwedOutcome();
    done(*station.runs().Find(order.run_id));
    return absl::OkStatus();
  }
  if (known == nullptr && (!order.run_id.empty() || !station.runs().active())) {
    GROVE_RETURN_IF_ERROR(CheckIdle(station));
  }
  if (station.mission()->queued_ticks() > limits.queued_ticks) {
    return absl::ResourceExhaustedError(
        "--max-queued-ticks calls already wait behind a tick that waits for an answer");
  }
  GROVE_RETURN_IF_ERROR(station.mission()->blackboard().CheckRoom(*order.writes, limits));
  {
    Station::Edit edit(station);
    Mission& mission = edit.mission();
    if (!order.writes->empty()) mission.Write(*order.writes);
    if (mission.has_run() || !order.run_id.empty() || !mission.TakeOwedOutcome()) {
      if (!mission.has_run()) {
        v1::RunRecord record;
        record.set_run_id(order.run_id);
        mission.BeginRun(std::move(record));
      }
      mission.Tick({order.exactly_once, std::move(done)});
      return absl::OkStatus();
    }
  }
  done(station.runs().latest());
  return absl::OkStatus();
}

// The same for an order whose run may be in the history. `done_for` gives what to call.
void TickAfterRecall(State& state, const Station& station, const TickOrder& order, StreamId call,
                     std::function<TickDone(Station&)> done_for,
                     const std::function<void(const absl::Status&)>& fail) {
  const auto go_on = [&state, order, done_for = std::move(done_for)](Station& now,
                                                                     const v1::RunRecord* old) {
    if (old == nullptr) return TickStation(state, now, order, done_for(now));
    if (order.writes.ok()) done_for(now)(*old);
    return order.writes.status();
  };
  RecallRun(state, station, order.run_id, call, go_on, fail);
}

TickDone ReplyToTick(State& state, const Reply<v1::TickResponse>& reply, Station& station) {
  return [&state, &station, reply](const v1::RunRecord& run) {
    v1::TickResponse response;
    FillOutcome(station, run, response);
    response.set_run_id(run.run_id());
    if (&run == &station.runs().latest()) ListExecutions(station, *response.mutable_running());
    ReplyWhenStored(state, station.ticket(), std::move(response), reply);
  };
}

// Ticks its trees a slice at a time, and gathers the results, some of which wait for answers.
class TickBatch : public std::enable_shared_from_this<TickBatch> {
 public:
  TickBatch(State& state, StreamId call, Reply<v1::BatchTickResponse> reply)
      : state_(state), call_(call), reply_(std::move(reply)) {}

  void Reserve(size_t size) { response_.mutable_results()->Reserve(static_cast<int>(size)); }
  void Add(const std::string& tree_id) { response_.add_results()->set_tree_id(tree_id); }
  void Add(const std::string& tree_id, TickOrder order) {
    Add(tree_id);
    orders_.push_back(std::move(order));
  }

  // Whether there is more to do.
  bool TickNext() {
    if (next_ < response_.results_size()) TickOne(next_++);
    if (next_ < response_.results_size()) return true;
    Done(0);
    return false;
  }

 private:
  void TickOne(int index) {
    v1::BatchTickResponse::Result* result = response_.mutable_results(index);
    const absl::StatusOr<Station*> found = state_.stations.FindLoaded(result->tree_id());
    absl::Status status = found.status();
    ++outstanding_;
    const TickOrder& order = orders_.empty() ? plain_ : orders_[index];
    if (found.ok() && MayBeOldRun(**found, order.run_id)) {
      const auto self = shared_from_this();
      return TickAfterRecall(state_, **found, order, call_,
                             std::bind_front(&TickBatch::DoneFor, self, result),
                             std::bind_front(&TickBatch::Fail, self, result));
    }
    if (found.ok()) status = TickStation(state_, **found, order, DoneFor(result, **found));
    if (!status.ok()) Fail(result, status);
  }

  TickDone DoneFor(v1::BatchTickResponse::Result* result, Station& station) {
    return [self = shared_from_this(), result, &station](const v1::RunRecord& run) {
      FillOutcome(station, run, *result);
      self->Done(station.ticket());
    };
  }

  void Fail(v1::BatchTickResponse::Result* result, const absl::Status& status) {
    *result->mutable_error() = ToProto(status);
    Done(0);
  }

  void Done(Ticket ticket) {
    ticket_ = std::max(ticket_, ticket);
    if (--outstanding_ == 0) ReplyWhenStored(state_, ticket_, std::move(response_), reply_);
  }

  State& state_;
  const StreamId call_;
  const Reply<v1::BatchTickResponse> reply_;
  const TickOrder plain_;
  std::vector<TickOrder> orders_;  // Empty if the trees are only named.
  v1::BatchTickResponse response_;
  int next_ = 0;
  size_t outstanding_ = 1;  // The ticks under way, and one until the last has begun.
  Ticket ticket_ = 0;
};

}  // namespace

absl::Status Tick(State& state, const v1::TickRequest& request, const Caller& caller,
                  const Reply<v1::TickResponse>& reply) {
  GROVE_ASSIGN_OR_RETURN(Station * station, state.stations.FindLoaded(request.tree_id()));
  const TickOrder order = ParseTick(state, request, caller);
  if (!MayBeOldRun(*station, order.run_id)) {
    return TickStation(state, *station, order, ReplyToTick(state, reply, *station));
  }
  TickAfterRecall(state, *station, order, caller.id,
                  std::bind_front(ReplyToTick, std::ref(state), reply), reply);
  return absl::OkStatus();
}

absl::Status BatchTick(State& state, const v1::BatchTickRequest& request, const Caller& caller,
                       const Reply<v1::BatchTickResponse>& reply) {
  const std::array given = {!request.tree_ids().empty(), !request.selector().empty(),
                            !request.ticks().empty()};
  if (std::ranges::count(given, true) != 1) {
    return absl::InvalidArgumentError("give exactly one of tree_ids, selector and ticks");
  }
  std::vector<Station*> matching;
  if (!request.selector().empty()) {
    GROVE_ASSIGN_OR_RETURN(const Selector selector, Selector::Parse(request.selector()));
    matching = state.stations.LoadedMatching(selector);
  }
  const size_t size = matching.size() + request.tree_ids_size() + request.ticks_size();
  if (size > kLargestBatch) {
    return absl::InvalidArgumentError(
        fmt::format("the batch has {} trees; the limit is {}", size, kLargestBatch));
  }

  const auto batch = std::make_shared<TickBatch>(state, caller.id, reply);
  batch->Reserve(size);
  for (const Station* station : matching) batch->Add(station->id());
  for (const std::string& id : request.tree_ids()) batch->Add(id);
  for (const v1::TickRequest& tick : request.ticks()) {
    batch->Add(tick.tree_id(), ParseTick(state, tick, caller));
  }
  state.context.InSlices([batch] { return batch->TickNext(); });
  return absl::OkStatus();
}

}  // namespace grove::fleet::api
