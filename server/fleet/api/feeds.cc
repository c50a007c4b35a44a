#include "server/fleet/api/feeds.h"

#include <fmt/format.h>

#include <span>
#include <utility>

#include "server/fleet/base/text.h"
#include "server/fleet/values/convert.h"

namespace grove::fleet::api {
namespace {

absl::Status CheckRoomInAll(const State& state, std::span<Station* const> stations,
                            const Writes& writes) {
  for (const Station* station : stations) {
    const absl::Status room =
        station->mission()->blackboard().CheckRoom(writes, state.context.limits);
    if (room.ok()) continue;
    return absl::Status(
        room.code(), fmt::format("tree {}: {}", Quote(station->id()), std::string(room.message())));
  }
  return absl::OkStatus();
}

// For people: the first few keys, each with its value if that is a plain one.
std::string ExplainWrites(const Writes& writes) {
  constexpr size_t kEnough = 512;
  std::string text;
  for (const Write& write : writes) {
    if (text.size() > kEnough) return text + ", ...";
    text += (text.empty() ? "" : ", ") + write.key;
    const Value& value = write.value;
    if (value.kind() == Value::Kind::kBool) text += value.boolean() ? "=true" : "=false";
    if (value.kind() == Value::Kind::kNumber) text += fmt::format("={}", value.number());
    if (value.kind() == Value::Kind::kText) text += "=" + Quote(value.text());
  }
  return text;
}

// Those of a repeated reading that no one else has overtaken.
Writes StillNews(const Context& context, const Blackboard& blackboard, Writes writes) {
  std::erase_if(writes, [&](const Write& write) {
    // The feeder's clock went on while the service clock stood still.
    Time taken = write.provenance.written;
    if (taken < context.started) taken = std::min(taken + context.downtime, context.started);
    return blackboard.WrittenByAnotherSince(write.key, *write.provenance.writer, taken);
  });
  return writes;
}

// Returns false, having written nothing, unless it is a Blackboard::Renewal.
bool TakeAsRenewal(const State& state, const Feed& feed, const v1::Reading& reading, Time taken,
                   const Caller& caller) {
  const Time expires = taken + FromProto(reading.ttl());
  if (expires <= state.context.now || reading.has_on_expiry() || reading.repeated() ||
      !reading.selector().empty() || !caller.principal->Covers(reading.tree_id())) {
    return false;
  }
  Station* station = state.stations.Find(reading.tree_id());
  const Mission* mission = station != nullptr ? station->mission() : nullptr;
  if (mission == nullptr || mission->waiting()) return false;
  const auto renewal = mission->blackboard().AsRenewal(reading.values(), *feed.writer);
  if (renewal) Station::Edit(*station).mission().Renew(*renewal, taken, expires);
  return renewal.has_value();
}

absl::Status ApplyReading(State& state, const Feed& feed, const v1::Reading& reading,
                          const Caller& caller) {
  const Context& context = state.context;
  const Time taken = reading.has_taken_at()
                         ? std::min(context.now, context.started + FromProto(reading.taken_at()))
                         : context.now;
  if (TakeAsRenewal(state, feed, reading, taken, caller)) return absl::OkStatus();
  GROVE_ASSIGN_OR_RETURN(const Target target, Target::Parse(reading.tree_id(), reading.selector()));
  GROVE_ASSIGN_OR_RETURN(const Writes writes,
                         ParseWrites(reading, taken, feed.writer, caller, context.limits));
  const auto write_to = [&](std::span<Station* const> stations) {
    GROVE_RETURN_IF_ERROR(CheckRoomInAll(state, stations, writes));
    for (Station* station : stations) {
      Station::Edit edit(*station);
      if (reading.repeated()) {
        edit.mission().Write(StillNews(context, edit.mission().blackboard(), writes));
      } else {
        edit.mission().Write(writes);
      }
    }
    return absl::OkStatus();
  };

  if (target.tree_id.empty()) {
    std::vector<Station*> stations = state.stations.LoadedMatching(target.selector);
    std::erase_if(stations,
                  [&](const Station* each) { return !caller.principal->Covers(each->id()); });
    return write_to(stations);
  }
  GROVE_RETURN_IF_ERROR(CheckScope(*caller.principal, target.tree_id));
  Station* station = state.stations.Find(target.tree_id);
  if (station != nullptr && station->mission() != nullptr) return write_to({&station, 1});
  return state.early_readings.Keep(target.tree_id, writes, *feed.writer, context.limits);
}

// For the tree of the request's last reading, unless that tree notices a value's being repeated.
void AskForPace(const State& state, const v1::FeedRequest& request, const Caller& caller,
                v1::FeedResponse& response) {
  constexpr Duration kInterval = std::chrono::milliseconds(300);
  constexpr int kMostKeys = 64;
  if (request.readings().empty()) return;
  const v1::Reading& last = *request.readings().rbegin();
  const Station* station = state.stations.Find(last.tree_id());
  const Mission* mission = station != nullptr ? station->mission() : nullptr;
  if (mission == nullptr || mission->program().watches_updates() ||
      !caller.principal->Covers(last.tree_id())) {
    return;
  }
  v1::Pace& pace = *response.mutable_pace();
  pace.set_tree_id(last.tree_id());
  *pace.mutable_interval() = ToProto(kInterval);
  if (last.values().fields_size() > kMostKeys) return;
  for (const auto& field : last.values().fields()) {
    const SlotId slot = mission->tree().FindRootSlot(field.first);
    if (slot != kNoSlot && !mission->tree().MayRead(slot)) pace.add_unread_keys(field.first);
  }
}

absl::StatusOr<const Feed*> OpenFeed(State& state, const v1::FeedRequest& request,
                                     const Caller& caller) {
  const std::string& name = request.feeder_id();
  if (!name.empty()) GROVE_RETURN_IF_ERROR(CheckName("feeder_id", name));
  Feed feed{.writer = std::make_shared<const Writer>(
                Writer{name.empty() ? "feeder" : "feeder " + name, true, caller.principal->name}),
            .attempt = request.attempt()};
  if (!request.process_id().empty()) {
    GROVE_RETURN_IF_ERROR(CheckName("process_id", request.process_id()));
    feed.process = fmt::format("{}\n{}\n{}", caller.principal->name, name, request.process_id());
    if (const auto found = state.feed_by_process.find(feed.process);
        found != state.feed_by_process.end()) {
      const StreamId other = found->second;
      const absl::Status superseded = absl::AbortedError("this feeder has opened a newer stream");
      if (state.feeds.at(other).attempt > feed.attempt) return superseded;
      OnFeedClosed(state, other);
      state.context.environment.Close(other, superseded);
    }
    state.feed_by_process[feed.process] = caller.id;
  }
  return &(state.feeds[caller.id] = std::move(feed));
}

}  // namespace

absl::Status SetBlackboard(State& state, const v1::SetBlackboardRequest& request,
                           const Caller& caller, const Reply<v1::SetBlackboardResponse>& reply) {
  GROVE_ASSIGN_OR_RETURN(const Target target, Target::Parse(request.tree_id(), request.selector()));
  GROVE_ASSIGN_OR_RETURN(
      const Writes writes,
      ParseWrites(request, state.context.now, ControllerOf(caller), caller, state.context.limits));
  GROVE_ASSIGN_OR_RETURN(const std::vector<Station*> stations,
                         state.stations.LoadedMatching(target));
  GROVE_RETURN_IF_ERROR(CheckRoomInAll(state, stations, writes));

  v1::SetBlackboardResponse response;
  Ticket ticket = 0;
  const std::string detail = request.reason().empty() ? "" : ExplainWrites(writes);
  const auto write_to = [&](Station& station) {
    Station::Edit edit(station);
    if (!request.reason().empty()) edit.Record({"SetBlackboard", caller, request.reason()}, detail);
    return edit.mission().Write(writes);
  };
  for (Station* station : stations) {
    const bool erased = write_to(*station).erased;
    if (!request.has_ttl() || erased) ticket = std::max(ticket, station->ticket());
    response.add_tree_ids(station->id());
  }
  ReplyWhenStored(state, ticket, std::move(response), reply);
  return absl::OkStatus();
}

std::optional<int> OnFeedMessage(State& state, const v1::FeedRequest& request, const Caller& caller,
                                 int first) {
  constexpr int kMostRejections = 16;
  Context& context = state.context;
  const auto known = state.feeds.find(caller.id);
  const bool greeting = known == state.feeds.end();
  const absl::StatusOr<const Feed*> feed =
      greeting ? OpenFeed(state, request, caller) : &known->second;
  if (!feed.ok()) {
    context.environment.Close(caller.id, feed.status());
    return std::nullopt;
  }

  v1::FeedResponse response;
  const Duration slice_end =
      request.readings_size() > 1 ? context.ReadStopwatch() + kSlice : kSlice;
  int next = first;
  while (next < request.readings_size() && (next == first || context.ReadStopwatch() < slice_end)) {
    const absl::Status status = ApplyReading(state, **feed, request.readings(next++), caller);
    if (!status.ok() && response.rejected_size() < kMostRejections) {
      *response.add_rejected() = ToProto(status);
    }
  }
  const bool whole = next == request.readings_size();
  if (whole) response.set_sequence(request.sequence());
  if (greeting || response.sequence() != 0 || !response.rejected().empty()) {
    *response.mutable_clock() = ToProto(context.now - context.started);
    if (context.environment.Overloaded()) AskForPace(state, request, caller, response);
    context.environment.Send(caller.id, response);
  }
  return whole ? std::nullopt : std::optional(next);
}

void OnFeedClosed(State& state, StreamId stream) {
  const auto entry = state.feeds.extract(stream);
  if (!entry.empty()) state.feed_by_process.erase(entry.mapped().process);
}

}  // namespace grove::fleet::api
