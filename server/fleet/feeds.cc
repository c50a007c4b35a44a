#include "server/fleet/feeds.h"

#include <fmt/core.h>

#include <utility>

#include "server/fleet/control.h"
#include "server/fleet/convert.h"
#include "server/fleet/execute.h"
#include "server/fleet/fleet.h"

namespace grove::fleet {

void Feeds::Open(StreamId stream, std::shared_ptr<const Principal> principal) {
  by_stream_[stream] = {.principal = std::move(principal)};
}

void Feeds::OnClosed(StreamId stream) {
  const auto entry = by_stream_.extract(stream);
  if (entry.empty()) return;
  const auto latest = by_process_.find(entry.mapped().process);
  if (latest != by_process_.end() && latest->second == stream) by_process_.erase(latest);
}

std::optional<int> Feeds::OnMessage(StreamId stream, const v1::FeedRequest& request, int first) {
  constexpr int kMostRejections = 16;
  const auto found = by_stream_.find(stream);
  if (found == by_stream_.end()) return std::nullopt;
  Feed& feed = found->second;
  const bool greeting = feed.writer == nullptr;
  if (const absl::Status status = greeting ? Greet(stream, feed, request) : absl::OkStatus();
      !status.ok()) {
    OnClosed(stream);
    fleet_.environment.Close(stream, status);
    return std::nullopt;
  }

  v1::FeedResponse response;
  const Duration slice_end = fleet_.ReadStopwatch() + kSlice;
  int next = first;
  while (next < request.readings_size() && (next == first || fleet_.ReadStopwatch() < slice_end)) {
    const absl::Status status = Apply(feed, request.readings(next++));
    if (!status.ok() && response.rejected_size() < kMostRejections) {
      *response.add_rejected() = ToProto(status);
    }
  }
  const bool whole = next == request.readings_size();
  if (whole) response.set_sequence(request.sequence());
  if (greeting || response.sequence() != 0 || !response.rejected().empty()) {
    *response.mutable_clock() = ToProto(fleet_.now - fleet_.started);
    fleet_.environment.Send(stream, response);
  }
  return whole ? std::nullopt : std::optional(next);
}

absl::Status Feeds::Greet(StreamId stream, Feed& feed, const v1::FeedRequest& request) {
  if (!request.feeder_id().empty()) {
    GROVE_RETURN_IF_ERROR(CheckName("feeder_id", request.feeder_id()));
  }
  feed.writer = std::make_shared<const Writer>(
      Writer{request.feeder_id().empty() ? "feeder" : "feeder " + request.feeder_id(), true});
  if (request.process_id().empty()) return absl::OkStatus();
  GROVE_RETURN_IF_ERROR(CheckName("process_id", request.process_id()));
  feed.process =
      fmt::format("{}\n{}\n{}", feed.principal->name, request.feeder_id(), request.process_id());
  feed.attempt = request.attempt();
  StreamId& latest = by_process_[feed.process];
  absl::Status superseded = absl::AbortedError("this feeder has opened a newer stream");
  if (latest != 0 && by_stream_.at(latest).attempt > feed.attempt) return superseded;
  if (const StreamId older = std::exchange(latest, stream); older != 0) {
    OnClosed(older);
    fleet_.environment.Close(older, superseded);
  }
  return absl::OkStatus();
}

absl::Status Feeds::Apply(const Feed& feed, const v1::Reading& reading) {
  GROVE_ASSIGN_OR_RETURN(const Target target, Target::Parse(reading.tree_id(), reading.selector()));
  const Time taken = reading.has_taken_at()
                         ? std::min(fleet_.now, fleet_.started + FromProto(reading.taken_at()))
                         : fleet_.now;
  GROVE_ASSIGN_OR_RETURN(const Writes writes,
                         ParseWrites(reading, taken, feed.writer, fleet_.limits));
  if (target.tree_id.empty()) {
    std::vector<Station*> stations = fleet_.stations.Matching(target.selector);
    std::erase_if(stations,
                  [&](const Station* station) { return !feed.principal->Covers(station->id()); });
    return WriteToAll(stations, writes).status();
  }
  GROVE_RETURN_IF_ERROR(CheckScope(*feed.principal, target.tree_id));
  Station* station = fleet_.stations.Find(target.tree_id);
  if (station == nullptr || station->mission() == nullptr) {
    return fleet_.early_readings.Keep(target.tree_id, writes, fleet_.limits);
  }
  return WriteToAll({&station, 1}, writes).status();
}

}  // namespace grove::fleet
