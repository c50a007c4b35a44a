#include "server/fleet/registry/watchers.h"

#include <fmt/format.h>

#include <utility>

#include "server/status_macros.h"

namespace grove::fleet {
namespace {

// So that one message keeps the event loop only briefly.
constexpr int kTreesPerMessage = 200;
constexpr int kEventsPerMessage = 1000;
constexpr size_t kBytesPerMessage = size_t{1} << 20;

// Well within the minute for which nginx lets a stream be silent.
constexpr Duration kKeepAlive = std::chrono::seconds(20);

}  // namespace

absl::Status Watchers::Open(StreamId stream, Target target, const std::string& cursor) {
  GROVE_ASSIGN_OR_RETURN(const HistoryPosition after, archive_.chronicle().ParseCursor(cursor));
  if (by_stream_.size() >= context_.limits.watchers) {
    return absl::ResourceExhaustedError(
        fmt::format("there are {} watchers, which is --max-watchers", by_stream_.size()));
  }
  Topic& topic =
      target.tree_id.empty() ? by_selector_[target.selector.ToString()] : by_tree_[target.tree_id];
  topic.target = std::move(target);
  Watcher& watcher =
      by_stream_[stream] = {.stream = stream, .topic = &topic, .next_event = topic.end()};
  topic.watchers.push_back(&watcher);
  ++topic.readers;
  if (cursor.empty()) return absl::OkStatus();
  watcher.replay = std::make_unique<Replay>(context_, archive_, stream, topic.target, after);
  ++replays_;
  return absl::OkStatus();
}

void Watchers::Close(StreamId stream) {
  const auto found = by_stream_.find(stream);
  if (found == by_stream_.end()) return;
  Watcher& watcher = found->second;
  Topic& topic = *watcher.topic;
  std::erase(topic.watchers, &watcher);
  std::erase(topic.asleep, &watcher);
  if (watcher.state != Watcher::State::kFellBehind) --topic.readers;
  if (watcher.replay != nullptr) --replays_;
  by_stream_.erase(found);
  if (!topic.watchers.empty()) return;
  if (topic.target.tree_id.empty()) {
    by_selector_.erase(topic.target.selector.ToString());
  } else {
    by_tree_.erase(std::string(topic.target.tree_id));
  }
}

void Watchers::Ring() {
  for (auto& entry : by_stream_) {
    Watcher& watcher = entry.second;
    if (watcher.pulled + kKeepAlive > context_.now) {
      RingBy(watcher.pulled + kKeepAlive);
    } else if (std::erase(watcher.topic->asleep, &watcher) > 0) {
      context_.environment.AwaitDrain(watcher.stream);
    }
  }
}

void Watchers::ForEachTopic(const Labelled& tree, absl::FunctionRef<void(Topic&)> visit) {
  if (const auto named = by_tree_.find(tree.id()); named != by_tree_.end()) visit(named->second);
  for (auto& entry : by_selector_) {
    if (entry.second.target.selector.Matches(tree.labels())) visit(entry.second);
  }
}

void Watchers::WakeReplays(const Labelled& tree) {
  ForEachTopic(tree, [](const Topic& topic) {
    for (const Watcher* watcher : topic.watchers) {
      if (watcher->replay != nullptr) watcher->replay->OnAppended();
    }
  });
}

void Watchers::Deliver(const Labelled& tree, const v1::Event* event) {
  std::shared_ptr<const v1::Event> shared;
  ForEachTopic(tree, [&](Topic& topic) {
    if (topic.readers == 0) return;
    const bool reloaded =
        event != nullptr && event->kind() == v1::Event::LOADED && !topic.target.tree_id.empty();
    for (Watcher* watcher : topic.watchers) {
      if (watcher->state == Watcher::State::kFellBehind) continue;
      if (reloaded) watcher->state = Watcher::State::kSnapshotDue;
      if (event == nullptr) watcher->changed.insert(tree.id());
    }
    if (event != nullptr) {
      if (shared == nullptr) shared = std::make_shared<const v1::Event>(*event);
      Append(topic, shared);
    }
    WakeAll(topic);
  });
}

bool Watchers::FollowsNodes(const Labelled& tree) const {
  if (by_tree_.empty()) return false;
  const auto named = by_tree_.find(tree.id());
  return named != by_tree_.end() && named->second.readers > 0;
}

void Watchers::OnNodeStatus(const Labelled& tree, v1::Event event) {
  Topic& topic = by_tree_.at(tree.id());
  Append(topic, std::make_shared<const v1::Event>(std::move(event)));
  WakeAll(topic);
}

void Watchers::Append(Topic& topic, std::shared_ptr<const v1::Event> event) const {
  ++context_.stats.watch_events_queued;
  topic.events.push_back(std::move(event));
  if (topic.events.size() <= context_.limits.watch_events) return;
  for (Watcher* watcher : topic.watchers) {
    if (watcher->state == Watcher::State::kFellBehind || watcher->next_event > topic.first)
      continue;
    watcher->state = Watcher::State::kFellBehind;
    watcher->changed.clear();
    --topic.readers;
  }
  DropRead(topic);
}

void Watchers::DropRead(Topic& topic) {
  uint64_t needed = topic.end();
  for (const Watcher* watcher : topic.watchers) {
    if (watcher->state != Watcher::State::kFellBehind)
      needed = std::min(needed, watcher->next_event);
  }
  for (; topic.first < needed; ++topic.first) topic.events.pop_front();
}

void Watchers::WakeAll(Topic& topic) const {
  for (const Watcher* watcher : topic.asleep) context_.environment.AwaitDrain(watcher->stream);
  topic.asleep.clear();
}

std::optional<v1::WatchResponse> Watchers::Pull(StreamId stream, Describe describe) {
  using State = Watcher::State;
  const auto found = by_stream_.find(stream);
  if (found == by_stream_.end()) return std::nullopt;
  Watcher& watcher = found->second;
  Topic& topic = *watcher.topic;
  const bool has_events = watcher.state != State::kFellBehind && watcher.next_event < topic.end();
  v1::WatchResponse response;
  Replay* replay = watcher.replay.get();
  const bool replays = replay != nullptr && replay->has_events();
  if (replay != nullptr && !replay->caught_up()) {
    if (!replays) return std::nullopt;
  } else if (watcher.state == State::kCurrent) {
    if (!has_events && !replays && watcher.changed.empty() &&
        watcher.pulled + kKeepAlive > context_.now) {
      if (std::ranges::count(topic.asleep, &watcher) == 0) topic.asleep.push_back(&watcher);
      return std::nullopt;
    }
    PullEvents(watcher, response);
    // Or a tree would be shown as it is now, and then changed by older events.
    if (watcher.next_event == topic.end() || topic.target.tree_id.empty()) {
      PullChanges(watcher, describe, response);
    }
  } else if (has_events && !topic.target.tree_id.empty()) {
    PullEvents(watcher, response);  // They go first, as they may speak of the old tree's nodes.
  } else {
    PullSnapshot(watcher, describe, response);
  }
  if (replay != nullptr) {
    replay->Pull(response);
  } else if (watcher.next_event == topic.end()) {
    response.set_cursor(archive_.chronicle().CursorOf(archive_.chronicle().last()));
  }
  watcher.pulled = context_.now;
  RingBy(watcher.pulled + kKeepAlive);
  return response;
}

void Watchers::PullSnapshot(Watcher& watcher, Describe describe,
                            v1::WatchResponse& response) const {
  using State = Watcher::State;
  const Target& target = watcher.topic->target;
  if (watcher.state == State::kFellBehind) {
    response.set_gap(watcher.replay == nullptr);
    watcher.next_event = watcher.topic->end();
    ++watcher.topic->readers;
  }
  if (std::exchange(watcher.state, State::kInSnapshot) != State::kInSnapshot) {
    response.set_snapshot(true);
    watcher.snapshot_after.clear();
    watcher.changed.clear();
  }
  if (target.tree_id.empty()) {
    const TreeSet& candidates = trees_.Candidates(target.selector);
    auto next = candidates.upper_bound(watcher.snapshot_after);
    size_t bytes = 0;
    for (int looked = 0; next != candidates.end(); ++next, ++looked) {
      if (looked == kTreesPerMessage || bytes > kBytesPerMessage) return;
      watcher.snapshot_after = (*next)->id();
      if (!target.selector.Matches((*next)->labels())) continue;
      v1::Tree& out = *response.add_trees();
      describe(**next, Detail::kSummary, out);
      bytes += out.ByteSizeLong();
    }
  } else if (const Labelled* tree = trees_.Find(target.tree_id)) {
    describe(*tree, Detail::kFull, *response.add_trees());
  }
  watcher.state = State::kCurrent;
  response.set_snapshot_complete(true);
}

void Watchers::PullEvents(Watcher& watcher, v1::WatchResponse& response) {
  Topic& topic = *watcher.topic;
  const uint64_t end = std::min(topic.end(), watcher.next_event + kEventsPerMessage);
  for (; watcher.next_event < end; ++watcher.next_event) {
    const v1::Event& event = *topic.events[watcher.next_event - topic.first];
    if (event.kind() == v1::Event::NODE_STATUS ? watcher.state == Watcher::State::kCurrent
                                               : watcher.replay == nullptr) {
      *response.add_events() = event;
    }
  }
  DropRead(topic);
}

void Watchers::PullChanges(Watcher& watcher, Describe describe, v1::WatchResponse& response) const {
  size_t bytes = 0;
  for (int count = 0; count < kTreesPerMessage && bytes <= kBytesPerMessage; ++count) {
    if (watcher.changed.empty()) return;
    const std::string id = std::move(watcher.changed.extract(watcher.changed.begin()).value());
    const Labelled* tree = trees_.Find(id);
    if (tree == nullptr || !watcher.topic->target.Matches(id, tree->labels())) {
      response.add_removed_tree_ids(id);
      continue;
    }
    v1::Tree& out = *response.add_trees();
    describe(*tree, Detail::kSummary, out);
    bytes += out.ByteSizeLong();
  }
}

}  // namespace grove::fleet
