#include "server/fleet/api/runs.h"

#include <fmt/format.h>

#include "grove/engine/orders.h"
#include "server/fleet/api/history.h"
#include "server/fleet/base/text.h"
#include "server/fleet/values/convert.h"

namespace grove::fleet::api {
namespace {

constexpr Duration kDefaultPeriod = std::chrono::milliseconds(100);
constexpr Duration kShortestPeriod = std::chrono::milliseconds(1);

absl::StatusOr<Order> ParseOrder(const v1::RunRequest& request, const Caller& caller,
                                 const Limits& limits) {
  if (!v1::RunRequest::IfBusy_IsValid(request.if_busy())) {
    return absl::InvalidArgumentError("if_busy must be REFUSE, QUEUE or PREEMPT");
  }
  Order order{.run_id = request.run_id(),
              .priority = request.priority(),
              .period = request.has_period() ? FromProto(request.period()) : kDefaultPeriod,
              .fresh = request.fresh(),
              .writer = ControllerOf(caller)};
  if (order.period < kShortestPeriod) {
    return absl::InvalidArgumentError("period must be at least 1 ms");
  }
  GROVE_ASSIGN_OR_RETURN(order.values,
                         ParseValues("values", request.values(), limits, caller.parsed));
  if (request.has_inputs()) {
    GROVE_ASSIGN_OR_RETURN(order.inputs,
                           ParseValues("inputs", request.inputs(), limits, caller.parsed));
  }
  return order;
}

// Whether it fits the tree that will run it.
absl::Status CheckOrder(const Station& station, const Order& order, const Context& context) {
  Writes writes = WritesOf(order.values, order.writer, context.now);
  if (order.inputs) {
    const Replacement* next = station.replacement();
    const Source& source =
        *(next != nullptr ? next->definition : station.mission()->definition()).source;
    if (source.flaw.empty())
      GROVE_RETURN_IF_ERROR(engine::CheckInputs(*source.program, *order.inputs));
    writes = CarryOver(std::move(writes), WritesOf(*order.inputs, order.writer, context.now));
  }
  return station.mission()->blackboard().CheckRoom(writes, context.limits);
}

absl::Status CheckRoomInQueue(const Station& station, const Order& order, const Limits& limits) {
  if (station.queue().size() >= limits.queued_runs) {
    return absl::ResourceExhaustedError(
        fmt::format("tree {} has {} queued runs, which is --max-queued-runs", Quote(station.id()),
                    limits.queued_runs));
  }
  size_t bytes = order.bytes();
  for (const Order& queued : station.queue()) bytes += queued.bytes();
  if (bytes <= limits.blackboard_bytes) return absl::OkStatus();
  return absl::ResourceExhaustedError(
      fmt::format("the values of tree {}'s queued runs would take more than --max-blackboard-bytes",
                  Quote(station.id())));
}

// Returns the run's ID.
absl::StatusOr<std::string> Accept(State& state, Station& station, Order order,
                                   v1::RunRequest::IfBusy if_busy) {
  const bool may_wait = if_busy == v1::RunRequest::QUEUE || if_busy == v1::RunRequest::PREEMPT;
  const absl::Status idle = CheckIdle(station);
  if (!may_wait) GROVE_RETURN_IF_ERROR(idle);
  GROVE_RETURN_IF_ERROR(state.commons.ledger.health());
  GROVE_RETURN_IF_ERROR(CheckOrder(station, order, state.context));
  if (idle.ok()) return Station::Edit(station).Begin(order);
  GROVE_RETURN_IF_ERROR(CheckRoomInQueue(station, order, state.context.limits));
  return Station::Edit(station).Queue(std::move(order), if_busy == v1::RunRequest::PREEMPT);
}

// Hands a run that is ticked by hand to the server.
absl::Status TakeOver(State& state, Station& station, const Order& order) {
  if (order.inputs || order.fresh) {
    return absl::FailedPreconditionError(fmt::format(
        "run {} has begun by Tick, so it is too late for inputs or fresh", Quote(order.run_id)));
  }
  GROVE_RETURN_IF_ERROR(state.commons.ledger.health());
  GROVE_RETURN_IF_ERROR(CheckOrder(station, order, state.context));
  Station::Edit edit(station);
  edit.mission().Write(WritesOf(order.values, order.writer, state.context.now));
  edit.mission().HandToServer(order.period);
  return absl::OkStatus();
}

absl::Status ReplyWithRun(State& state, const std::string& tree_id, const std::string& run_id,
                          const Reply<v1::RunRecord>& reply) {
  GROVE_ASSIGN_OR_RETURN(const Station* station, state.stations.FindLoaded(tree_id));
  const v1::RunRecord* found = station->runs().Find(run_id);
  if (found == nullptr) return NoSuchRun(tree_id, run_id);
  v1::RunRecord record = *found;
  record.set_tree_id(tree_id);
  ReplyWhenStored(state, station->ticket(), std::move(record), reply);
  return absl::OkStatus();
}

// For an order that is new, or that the tree has a record of.
absl::Status Place(State& state, Station& station, Order order, v1::RunRequest::IfBusy if_busy,
                   const Reply<v1::RunRecord>& reply) {
  std::string run_id = order.run_id;
  GROVE_ASSIGN_OR_RETURN(const v1::RunRecord* known, LookUpRun(station, run_id));
  if (known == nullptr) {
    GROVE_ASSIGN_OR_RETURN(run_id, Accept(state, station, std::move(order), if_busy));
  } else if (known->state() == v1::RunRecord::ACTIVE && !station.mission()->server_ticked()) {
    GROVE_RETURN_IF_ERROR(TakeOver(state, station, order));
  }
  return ReplyWithRun(state, station.id(), run_id, reply);
}

}  // namespace

absl::StatusOr<const v1::RunRecord*> LookUpRun(const Station& station, const std::string& run_id) {
  if (run_id.empty()) return nullptr;
  if (const v1::RunRecord* known = station.runs().Find(run_id)) return known;
  GROVE_RETURN_IF_ERROR(CheckName("run_id", run_id));
  if (!RunLog::IsUnnamed(run_id)) return nullptr;
  return absl::InvalidArgumentError(
      fmt::format("run {} is not known, and a new run_id may not begin with \"#\"", Quote(run_id)));
}

absl::Status CheckIdle(const Station& station) {
  if (station.runs().active()) {
    return absl::FailedPreconditionError(
        fmt::format("tree {} is in run {}; wait for its end with GetRun, or Halt it",
                    Quote(station.id()), Quote(station.runs().latest().run_id())));
  }
  if (station.queue().empty()) return absl::OkStatus();
  return absl::FailedPreconditionError(
      fmt::format("tree {} has run {} queued; queue behind it with if_busy, or Halt it",
                  Quote(station.id()), Quote(station.queue().front().run_id)));
}

absl::Status Run(State& state, const v1::RunRequest& request, const Caller& caller,
                 const Reply<v1::RunRecord>& reply) {
  GROVE_ASSIGN_OR_RETURN(Station * station, state.stations.FindLoaded(request.tree_id()));
  GROVE_ASSIGN_OR_RETURN(Order order, ParseOrder(request, caller, state.context.limits));
  const v1::RunRequest::IfBusy if_busy = request.if_busy();
  if (!MayBeOldRun(*station, order.run_id)) {
    return Place(state, *station, std::move(order), if_busy, reply);
  }
  const auto go_on = [&state, order, if_busy, reply](Station& now, const v1::RunRecord* old) {
    if (old == nullptr) return Place(state, now, order, if_busy, reply);
    v1::RunRecord record = *old;
    record.set_tree_id(now.id());
    reply(std::move(record));
    return absl::OkStatus();
  };
  RecallRun(state, *station, order.run_id, caller.id, go_on, reply);
  return absl::OkStatus();
}

absl::Status GetRun(State& state, const v1::GetRunRequest& request, const Caller& caller,
                    const Reply<v1::RunRecord>& reply) {
  GROVE_ASSIGN_OR_RETURN(Station * station, state.stations.FindLoaded(request.tree_id()));
  GROVE_ASSIGN_OR_RETURN(const Duration wait,
                         WaitDuration(request.has_wait(), request.wait(), {}, caller.patience));
  const std::string run_id =
      request.run_id().empty() ? station->runs().latest().run_id() : request.run_id();
  const v1::RunRecord* run = station->runs().Find(run_id);
  if (run == nullptr || RunLog::IsOver(*run) || wait <= Duration::zero()) {
    return ReplyWithRun(state, station->id(), run_id, reply);
  }
  station->run_waits(run_id).Add(state.context.waits.Begin(
      caller.id, state.context.now + wait, 1, [&state, tree_id = station->id(), run_id, reply] {
        const absl::Status status = ReplyWithRun(state, tree_id, run_id, reply);
        if (!status.ok()) reply(status);
      }));
  return absl::OkStatus();
}

}  // namespace grove::fleet::api
