#include "server/fleet/watchers.h"

#include <fmt/core.h>

#include <utility>

#include "server/fleet/convert.h"
#include "server/fleet/describe.h"
#include "server/fleet/fleet.h"

namespace grove::fleet {
namespace {

// Of trees or events, so that one message keeps the event loop only briefly.
constexpr int kPerMessage = 200;

}  // namespace

absl::Status Watchers::Open(StreamId stream, const v1::WatchRequest& request) {
  GROVE_ASSIGN_OR_RETURN(Target target, Target::Parse(request.tree_id(), request.selector()));
  if (by_stream_.size() >= fleet_.limits.watchers) {
    return absl::ResourceExhaustedError(
        fmt::format("there are {} watchers, which is --max-watchers", by_stream_.size()));
  }
  Watcher& watcher = by_stream_[stream] = {.stream = stream, .target = std::move(target)};
  by_tree_[watcher.target.tree_id].push_back(&watcher);
  return absl::OkStatus();
}

void Watchers::Close(StreamId stream) {
  const auto found = by_stream_.find(stream);
  if (found == by_stream_.end()) return;
  const auto peers = by_tree_.find(found->second.target.tree_id);
  std::erase(peers->second, &found->second);
  if (peers->second.empty()) by_tree_.erase(peers);
  by_stream_.erase(found);
}

void Watchers::Deliver(const Station& station, const v1::Event* event) {
  for (const absl::string_view key : {absl::string_view(station.id()), absl::string_view()}) {
    const auto peers = by_tree_.find(key);
    if (peers == by_tree_.end()) continue;
    for (Watcher* watcher : peers->second) {
      if (watcher->gap || !watcher->target.Matches(station.id(), station.labels())) continue;
      watcher->changed.insert(station.id());
      if (event != nullptr) {
        watcher->snapshot_due |= !key.empty() && event->kind() == v1::Event::LOADED;
        Queue(*watcher, *event);
      }
      Rouse(*watcher);
    }
  }
}

void Watchers::DeliverNodeStatus(const Station& station, NodeId node, NodeStatus status) {
  const auto peers = by_tree_.find(station.id());
  if (peers == by_tree_.end()) return;
  for (Watcher* watcher : peers->second) {
    if (watcher->snapshot_due) continue;
    v1::Event event;
    event.set_kind(v1::Event::NODE_STATUS);
    *event.mutable_time() = fleet_.Wall(fleet_.now);
    event.set_tree_id(station.id());
    event.set_run_id(station.runs().latest().run_id());
    event.set_node(NodeName(station.mission()->program(), node));
    event.set_node_id(node);
    event.set_status(ToProto(status));
    Queue(*watcher, event);
    Rouse(*watcher);
  }
}

void Watchers::Queue(Watcher& watcher, const v1::Event& event) const {
  if (watcher.events.size() < fleet_.limits.watch_events) return watcher.events.push_back(event);
  watcher.events = {};
  watcher.changed.clear();
  watcher.gap = true;
  watcher.snapshot_due = true;
}

void Watchers::Rouse(Watcher& watcher) const {
  if (std::exchange(watcher.asleep, false)) fleet_.environment.WatchReady(watcher.stream);
}

std::optional<v1::WatchResponse> Watchers::Pull(StreamId stream) {
  Watcher& watcher = by_stream_.at(stream);
  v1::WatchResponse response;
  // Events from before a new load go first: they speak of the old tree's nodes.
  const bool events_first = !watcher.target.tree_id.empty() && !watcher.events.empty();
  if (!events_first && (watcher.snapshot_due || watcher.snapshot_after)) {
    PullSnapshot(watcher, response);
  } else if (!watcher.events.empty() || !watcher.changed.empty()) {
    PullChanges(watcher, response);
  } else {
    watcher.asleep = true;
    return std::nullopt;
  }
  return response;
}

void Watchers::PullSnapshot(Watcher& watcher, v1::WatchResponse& response) const {
  if (std::exchange(watcher.snapshot_due, false)) {
    response.set_gap(std::exchange(watcher.gap, false));
    response.set_snapshot(true);
    watcher.snapshot_after = "";
    watcher.changed.clear();
  }
  if (watcher.target.tree_id.empty()) {
    const Stations::Set& candidates = fleet_.stations.Candidates(watcher.target.selector);
    auto next = candidates.upper_bound(*watcher.snapshot_after);
    for (int looked = 0; next != candidates.end() && looked < kPerMessage; ++next, ++looked) {
      watcher.snapshot_after = (*next)->id();
      if (watcher.target.selector.Matches((*next)->labels())) {
        Summarize(**next, *response.add_trees());
      }
    }
    if (next != candidates.end()) return;
  } else if (const auto station = fleet_.stations.FindLoaded(watcher.target.tree_id);
             station.ok()) {
    DescribeInFull(**station, 0, *response.add_trees());
  }
  watcher.snapshot_after.reset();
  response.set_snapshot_complete(true);
}

void Watchers::PullChanges(Watcher& watcher, v1::WatchResponse& response) const {
  const auto sent = watcher.events.begin() +
                    std::min<ptrdiff_t>(std::ssize(watcher.events), ptrdiff_t{5} * kPerMessage);
  for (auto event = watcher.events.begin(); event != sent; ++event) {
    *response.add_events() = std::move(*event);
  }
  watcher.events.erase(watcher.events.begin(), sent);
  if (watcher.snapshot_due) return;
  for (int count = 0; count < kPerMessage && !watcher.changed.empty(); ++count) {
    const std::string id = std::move(watcher.changed.extract(watcher.changed.begin()).value());
    const Station* station = fleet_.stations.Find(id);
    if (station != nullptr && station->mission() != nullptr &&
        watcher.target.Matches(id, station->labels())) {
      Summarize(*station, *response.add_trees());
    } else {
      response.add_removed_tree_ids(id);
    }
  }
}

}  // namespace grove::fleet
