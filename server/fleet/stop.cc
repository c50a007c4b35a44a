#include "server/fleet/stop.h"

#include <fmt/core.h>

#include "server/fleet/convert.h"

namespace grove::fleet {
namespace {

template <typename Request>
absl::StatusOr<Duration> ConfirmationWait(const Request& request, const Caller& caller) {
  return WaitDuration(request.has_wait(), request.wait(), std::chrono::seconds(5), caller.patience);
}

v1::HaltResponse Confirmations(const Fleet& fleet, const std::vector<std::string>& tree_ids) {
  v1::HaltResponse response;
  response.set_confirmed(true);
  for (const std::string& id : tree_ids) {
    v1::HaltResponse::Result& result = *response.add_trees();
    result.set_tree_id(id);
    const Station* station = fleet.stations.Find(id);
    result.set_confirmed(station == nullptr || !station->reconciler().HasUnconfirmedHalt());
    if (result.confirmed()) continue;
    response.set_confirmed(false);
    ForEachObstacle(*station, [&](const Obstacle& obstacle) {
      if (obstacle.kind != v1::WaitingFor::HALT_CONFIRMATION) return;
      *result.add_unconfirmed() = ToProto(*station, obstacle);
    });
  }
  return response;
}

// Replies once the stations' halts are confirmed or `wait` has passed, and all is stored.
void ReplyWhenStill(Fleet& fleet, const std::vector<Station*>& stations, Ticket ticket,
                    Duration wait, const Reply<v1::HaltResponse>& reply) {
  std::vector<std::string> tree_ids;
  std::vector<Station*> moving;
  for (Station* station : stations) {
    tree_ids.push_back(station->id());
    ticket = std::max(ticket, station->ticket());
    if (station->reconciler().HasUnconfirmedHalt()) moving.push_back(station);
  }
  auto finish = [&fleet, tree_ids = std::move(tree_ids), ticket, reply] {
    ReplyWhenStored(fleet, ticket, Confirmations(fleet, tree_ids), reply);
  };
  if (moving.empty() || wait <= Duration::zero()) return finish();
  const std::weak_ptr<Wait> pending =
      Wait::Begin(fleet, fleet.now + wait, moving.size(), std::move(finish));
  for (Station* station : moving) station->halt_waits().Add(pending);
}

}  // namespace

absl::Status Halt(Fleet& fleet, const v1::HaltRequest& request, const Caller& caller,
                  const Reply<v1::HaltResponse>& reply) {
  GROVE_ASSIGN_OR_RETURN(const Target target, Target::Parse(request.tree_id(), request.selector()));
  GROVE_ASSIGN_OR_RETURN(const Duration wait, ConfirmationWait(request, caller));
  GROVE_ASSIGN_OR_RETURN(const std::vector<Station*> stations, fleet.stations.Matching(target));
  const std::string reason = request.reason().empty() ? "Halt was called" : Cut(request.reason());
  for (Station* station : stations) {
    const RunLog& runs = station->runs();
    if (request.run_id().empty() || (runs.active() && runs.latest().run_id() == request.run_id())) {
      station->mission()->Halt(v1::RunRecord::HALTED, reason);
      station->Settle();
    }
  }
  ReplyWhenStill(fleet, stations, 0, wait, reply);
  return absl::OkStatus();
}

absl::Status UnloadTree(Fleet& fleet, const v1::UnloadTreeRequest& request, const Caller& caller,
                        const Reply<v1::HaltResponse>& reply) {
  GROVE_ASSIGN_OR_RETURN(const Duration wait, ConfirmationWait(request, caller));
  Station* station = fleet.stations.Find(request.tree_id());
  // A retry must not read as done while the first call's halts are unconfirmed or unstored.
  if (station == nullptr || station->IsVacant()) {
    return fleet.stations.FindLoaded(request.tree_id()).status();
  }
  if (station->mission() != nullptr) station->Unload();
  station->Settle();
  ReplyWhenStill(fleet, {station}, 0, wait, reply);
  return absl::OkStatus();
}

absl::Status Pause(Fleet& fleet, const v1::PauseRequest& request, const Caller& caller,
                   const Reply<v1::HaltResponse>& reply) {
  GROVE_RETURN_IF_ERROR(CheckName("hold_id", request.hold_id()));
  GROVE_ASSIGN_OR_RETURN(const Target target, Target::Parse(request.tree_id(), request.selector()));
  GROVE_ASSIGN_OR_RETURN(const Duration wait, ConfirmationWait(request, caller));
  GROVE_ASSIGN_OR_RETURN(const std::vector<Station*> stations, fleet.stations.Matching(target));
  if (!fleet.pauses.Has(request.hold_id(), target)) {
    if (fleet.pauses.all().size() >= fleet.limits.holds) {
      return absl::ResourceExhaustedError(fmt::format(
          "{} holds are in force, which is --max-holds; Halt still works", fleet.limits.holds));
    }
    v1::Hold hold;
    hold.set_hold_id(request.hold_id());
    hold.set_reason(Cut(request.reason()));
    *hold.mutable_since() = fleet.Wall(fleet.now);
    fleet.pauses.Add(std::move(hold), target);
    fleet.ledger.Touch(fleet.pauses);
  }
  for (Station* station : stations) {
    station->ApplyPauses();
    station->Settle();
  }
  ReplyWhenStill(fleet, stations, fleet.pauses.ticket(), wait, reply);
  return absl::OkStatus();
}

absl::Status Resume(Fleet& fleet, const v1::ResumeRequest& request, const Caller& /*caller*/,
                    const Reply<v1::ResumeResponse>& reply) {
  GROVE_RETURN_IF_ERROR(CheckName("hold_id", request.hold_id()));
  std::optional<Target> only;
  if (!request.tree_id().empty() || !request.selector().empty()) {
    GROVE_ASSIGN_OR_RETURN(only, Target::Parse(request.tree_id(), request.selector()));
  }
  GROVE_RETURN_IF_ERROR(fleet.ledger.health());
  const std::vector<Target> lifted = fleet.pauses.Lift(request.hold_id(), only ? &*only : nullptr);
  if (lifted.empty()) {
    return absl::NotFoundError(
        fmt::format("no hold {} is in force{}; ListHolds shows those that are",
                    Quote(request.hold_id()), only ? " on that target" : ""));
  }
  Ticket ticket = fleet.ledger.Touch(fleet.pauses);
  Stations::Set covered;
  for (const Target& target : lifted) {
    const auto stations = fleet.stations.Matching(target);
    if (stations.ok()) covered.insert(stations->begin(), stations->end());
  }
  v1::ResumeResponse response;
  for (Station* station : covered) {
    station->ApplyPauses();
    station->Settle();
    ticket = std::max(ticket, station->ticket());
    response.add_tree_ids(station->id());
  }
  ReplyWhenStored(fleet, ticket, std::move(response), reply);
  return absl::OkStatus();
}

}  // namespace grove::fleet
