#include "server/fleet/api/invariants.h"

#include <fmt/format.h>

#include <tuple>

#include "google/protobuf/io/coded_stream.h"
#include "google/protobuf/io/zero_copy_stream_impl_lite.h"
#include "server/store/stored.pb.h"

namespace grove::fleet::api {
namespace {

// Each returns what is wrong, or null.

const char* FlawOf(const Station& station, const Execution& execution) {
  const Executor* executor = execution.executor();
  const Mission* mission = station.mission();
  if (executor != nullptr && !executor->busy_in.contains(station.id())) {
    return "an executor does not know of its execution";
  }
  if (executor != nullptr && executor->lost() && !execution.in<phase::Stopping>()) {
    return "a lost executor has an execution that is not stopping";
  }
  if (const auto* stopping = std::get_if<phase::Stopping>(&execution.phase);
      stopping != nullptr && executor->connected() && stopping->tried_on != executor->stream) {
    return "a connected executor has not been sent its Halt";
  }
  if (std::holds_alternative<role::Abandoned>(execution.role) && !execution.in<phase::Stopping>() &&
      (execution.abandoned_node() == kNoNode ||
       !(execution.in<phase::Interrupted>() || execution.in<phase::Finished>()))) {
    return "an execution that no one wants is not stopping";
  }
  if (std::min(execution.awaited_node(), execution.abandoned_node()) != kNoNode &&
      (mission == nullptr || !mission->has_run())) {
    return "an execution has a node and no run";
  }
  if (execution.awaited_node() != kNoNode &&
      station.reconciler().AwaitedAt(execution.awaited_node()) != &execution) {
    return "a node awaits two executions";
  }
  if (station.paused() && execution.in<phase::Started>()) return "an action runs under a Pause";
  if (mission != nullptr && mission->stopped() && execution.in<phase::Started>()) {
    return "an action runs at a breakpoint";
  }
  return nullptr;
}

const char* FlawOf(const State& state, const Station& station) {
  const Mission* mission = station.mission();
  if (station.reconciler().has_effects()) return "an effect has not been carried out";
  if (station.listed() != (mission != nullptr || !station.reconciler().confirmed()) ||
      station.listed() != (state.commons.listed.Find(station.id()) != nullptr)) {
    return "it is listed if and only if it has a tree or owes a stop";
  }
  if (station.runs().active() != (mission != nullptr && mission->has_run())) {
    return "its mission and its records disagree on whether there is a run";
  }
  if (mission != nullptr && mission->waiting() != (mission->tree().waiting_at() != kNoNode)) {
    return "its mission and its tree disagree on whether a tick waits";
  }
  for (const Order& order : station.queue()) {
    const v1::RunRecord* record = station.runs().Find(order.run_id);
    if (record == nullptr || record->state() != v1::RunRecord::QUEUED)
      return "a queued run has no such record";
  }
  for (const Claims::Claim& claim : station.claims().all()) {
    if (!claim.users.empty() && !station.runs().active()) return "a resource has a user and no run";
  }
  for (const Execution& execution : station.reconciler().executions()) {
    if (const char* flaw = FlawOf(station, execution)) return flaw;
  }
  return nullptr;
}

// Without what is stored only when something else changes, as docs/storage.md lists.
std::string Essence(stored::Station row, bool has_run) {
  for (stored::Execution& execution : *row.mutable_executions()) {
    if (execution.phase() == stored::Execution::ISSUED) execution.clear_since_at();
    execution.clear_progress();
    execution.clear_progress_row();
    execution.clear_lease_ns();
  }
  if (row.has_mission()) {
    stored::Mission& mission = *row.mutable_mission();
    for (stored::Provenance& provenance : *mission.mutable_provenance()) {
      provenance.clear_written_at();
      provenance.clear_node();
      provenance.clear_expired_at();
      provenance.set_writer(provenance.writer().empty() ? "" : "a client");
    }
    mission.clear_failed_nodes();
    if (!has_run) {
      mission.clear_paused_ns();
      mission.clear_frozen_at();
    }
  }
  std::string bytes;
  {
    google::protobuf::io::StringOutputStream stream(&bytes);
    google::protobuf::io::CodedOutputStream coded(&stream);
    coded.SetSerializationDeterministic(true);
    std::ignore = row.SerializeToCodedStream(&coded);
  }
  return bytes;
}

}  // namespace

absl::Status CheckInvariants(const State& state) {
  absl::Status status;
  state.stations.ForEach([&](const Station& station) {
    if (const char* flaw = FlawOf(state, station)) {
      status = absl::InternalError(fmt::format("tree {}: {}", station.id(), flaw));
    }
  });
  return status;
}

absl::Status CheckStored(const State& state, const std::string& tree_id, const std::string* row) {
  const Station* station = state.stations.Find(tree_id);
  if (station != nullptr && station->marked()) return absl::OkStatus();
  // What a tick has changed is stored when it ends.
  if (station != nullptr && station->mission() != nullptr && station->mission()->waiting()) {
    return absl::OkStatus();
  }
  const std::optional<stored::Station> live =
      station != nullptr ? station->PreviewRow() : std::nullopt;
  if (!live && row == nullptr) return absl::OkStatus();
  stored::Station kept;
  if (live && row != nullptr && kept.ParseFromString(*row) &&
      Essence(*live, station->runs().active()) == Essence(kept, station->runs().active())) {
    return absl::OkStatus();
  }
  return absl::InternalError(fmt::format("tree {} is not marked, and is\n{}\nbut stored as\n{}",
                                         tree_id, live ? live->ShortDebugString() : "no row",
                                         row != nullptr ? kept.ShortDebugString() : "no row"));
}

}  // namespace grove::fleet::api
