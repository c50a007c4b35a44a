#include "server/fleet/control.h"

#include <fmt/core.h>

#include "server/fleet/convert.h"

namespace grove::fleet {
namespace {

// The request's values take the place of those that are kept, but never of what a sensor says.
absl::StatusOr<Writes> FirstValues(const Fleet& fleet, const PreparedLoad& load, const Mission* old,
                                   const Caller& caller) {
  Writes values = old != nullptr ? old->blackboard().ClientValues(fleet.now)
                                 : fleet.early_readings.Find(load.tree_id);
  Writes newer;
  for (const Write& write : values) {
    if (write.provenance.has_ttl() || write.provenance.writer->feeder) newer.push_back(write);
  }
  for (const auto& [key, value] : load.values) {
    newer.push_back({key, value, {.written = fleet.now, .writer = caller.writer}});
  }
  GROVE_RETURN_IF_ERROR(MergeWrites(values, newer, fleet.limits));
  return values;
}

}  // namespace

absl::Status LoadTree(Fleet& fleet, PreparedLoad load, const Caller& caller,
                      const Reply<v1::LoadTreeResponse>& reply) {
  if (load.tree_id.empty()) load.tree_id = "tree-" + fleet.NewId();
  v1::LoadTreeResponse response;
  response.set_tree_id(load.tree_id);
  for (const engine::Diagnostic& warning : load.definition.source->warnings) {
    *response.add_warnings() = ToProto(warning);
  }

  Station* station = fleet.stations.Find(load.tree_id);
  const Mission* old = station != nullptr ? station->mission() : nullptr;
  const bool repeated = old != nullptr &&
                        old->definition().fingerprint == load.definition.fingerprint &&
                        (old->definition().replaced || !load.definition.replaced);
  if (!repeated) {
    if (old != nullptr && !load.definition.replaced) {
      return absl::AlreadyExistsError(fmt::format(
          "tree {} was loaded by a different request; set replace to halt and replace it",
          Quote(load.tree_id)));
    }
    if (old == nullptr && fleet.stations.loaded_count() >= fleet.limits.trees) {
      return absl::ResourceExhaustedError(
          fmt::format("{} trees are loaded, which is --max-trees", fleet.limits.trees));
    }
    GROVE_RETURN_IF_ERROR(fleet.ledger.health());
    GROVE_ASSIGN_OR_RETURN(const Writes values, FirstValues(fleet, load, old, caller));
    fleet.early_readings.Erase(load.tree_id);
    station = &fleet.stations.FindOrAdd(fleet, load.tree_id);
    station->Load(std::move(load.definition), values);
    station->Settle();
  }
  ReplyWhenStored(fleet, station->ticket(), std::move(response), reply);
  return absl::OkStatus();
}

absl::StatusOr<Ticket> WriteToAll(std::span<Station* const> stations, const Writes& writes) {
  for (const Station* station : stations) {
    const absl::Status room =
        station->mission()->blackboard().CheckRoom(writes, station->fleet().limits);
    if (!room.ok()) {
      return absl::Status(room.code(), fmt::format("tree {}: {}", Quote(station->id()),
                                                   std::string(room.message())));
    }
  }
  const bool sensors = !writes.empty() && writes.front().provenance.has_ttl();
  Ticket ticket = 0;
  for (Station* station : stations) {
    const Blackboard::Effect effect = station->mission()->Write(writes);
    if (!sensors || effect.erased) ticket = std::max(ticket, station->ticket());
    station->Settle();
  }
  return ticket;
}

absl::Status SetBlackboard(Fleet& fleet, const v1::SetBlackboardRequest& request,
                           const Caller& caller, const Reply<v1::SetBlackboardResponse>& reply) {
  GROVE_ASSIGN_OR_RETURN(const Target target, Target::Parse(request.tree_id(), request.selector()));
  GROVE_ASSIGN_OR_RETURN(const Writes writes,
                         ParseWrites(request, fleet.now, caller.writer, fleet.limits));
  GROVE_ASSIGN_OR_RETURN(const std::vector<Station*> stations, fleet.stations.Matching(target));
  GROVE_ASSIGN_OR_RETURN(const Ticket ticket, WriteToAll(stations, writes));
  v1::SetBlackboardResponse response;
  for (const Station* station : stations) response.add_tree_ids(station->id());
  ReplyWhenStored(fleet, ticket, std::move(response), reply);
  return absl::OkStatus();
}

absl::Status Resolve(Fleet& fleet, const v1::ResolveRequest& request, const Caller& /*caller*/,
                     const Reply<v1::ResolveResponse>& reply) {
  if (request.outcome() == v1::ResolveRequest::OUTCOME_UNSPECIFIED ||
      !v1::ResolveRequest::Outcome_IsValid(request.outcome())) {
    return absl::InvalidArgumentError("outcome must be RETRY, SUCCEEDED or FAILED");
  }
  GROVE_RETURN_IF_ERROR(CheckValues("outputs", request.outputs(), fleet.limits));
  // An unloaded tree may still have a halt to settle.
  Station* station = fleet.stations.Find(request.tree_id());
  if (station == nullptr) return fleet.stations.FindLoaded(request.tree_id()).status();
  GROVE_RETURN_IF_ERROR(fleet.ledger.health());
  v1::ResolveResponse response;
  GROVE_ASSIGN_OR_RETURN(*response.mutable_execution_id(), station->reconciler().Resolve(request));
  station->Settle();
  ReplyWhenStored(fleet, station->ticket(), std::move(response), reply);
  return absl::OkStatus();
}

}  // namespace grove::fleet
