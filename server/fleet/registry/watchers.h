#pragma once

#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "grove/v1/tree_service.pb.h"
#include "server/fleet/base/context.h"
#include "server/fleet/registry/labels.h"
#include "server/fleet/registry/replay.h"

namespace grove::fleet {

// The open Watch calls. Each pulls a message when it has sent its last. Those with one target read
// one queue of events, so that neither a slow watcher nor a crowd costs a tick anything.
class Watchers final : private Alarm {
 public:
  enum class Detail { kSummary, kFull };
  using Describe = absl::FunctionRef<void(const Labelled&, Detail, v1::Tree&)>;

  Watchers(Context& context, Archive& archive, const LabelIndex& trees)
      : Alarm(context.alarms), context_(context), archive_(archive), trees_(trees) {}

  // Pull after it.
  absl::Status Open(StreamId stream, Target target, const std::string& cursor);
  void Close(StreamId stream);
  std::optional<v1::WatchResponse> Pull(StreamId stream, Describe describe);

  void OnChange(const Labelled& tree) {
    if (!by_stream_.empty()) Deliver(tree, nullptr);
  }
  void OnEvent(const Labelled& tree, const v1::Event& event) {
    if (!by_stream_.empty()) Deliver(tree, &event);
  }
  // The history's last entry is an event of this tree.
  void OnAppended(const Labelled& tree) {
    if (replays_ > 0) WakeReplays(tree);
  }
  // Whether a NODE_STATUS event of this tree would be read.
  bool FollowsNodes(const Labelled& tree) const;
  void OnNodeStatus(const Labelled& tree, v1::Event event);

 private:
  struct Topic;
  struct Watcher {
    enum class State : uint8_t {
      kSnapshotDue,
      kFellBehind,  // Like kSnapshotDue, and it reads no events until then.
      kInSnapshot,
      kCurrent,
    };

    StreamId stream = 0;
    Topic* topic = nullptr;
    State state = State::kSnapshotDue;
    std::string snapshot_after;  // For kInSnapshot: the last ID that it has had.
    uint64_t next_event = 0;
    std::set<std::string> changed;
    Time pulled;
    std::unique_ptr<Replay> replay;  // If set, it takes only NODE_STATUS from its topic.
  };
  struct Topic {
    uint64_t end() const { return first + events.size(); }

    Target target;
    std::vector<Watcher*> watchers;
    std::vector<Watcher*> asleep;  // Those whose last Pull had nothing.
    size_t readers = 0;            // Those that have not fallen behind.
    std::deque<std::shared_ptr<const v1::Event>> events;
    uint64_t first = 0;  // The number of the first of them.
  };

  void Ring() override;
  void ForEachTopic(const Labelled& tree, absl::FunctionRef<void(Topic&)> visit);
  void WakeReplays(const Labelled& tree);
  void Deliver(const Labelled& tree, const v1::Event* event);
  void Append(Topic& topic, std::shared_ptr<const v1::Event> event) const;
  void WakeAll(Topic& topic) const;
  static void DropRead(Topic& topic);
  void PullSnapshot(Watcher& watcher, Describe describe, v1::WatchResponse& response) const;
  static void PullEvents(Watcher& watcher, v1::WatchResponse& response);
  void PullChanges(Watcher& watcher, Describe describe, v1::WatchResponse& response) const;

  Context& context_;
  Archive& archive_;
  const LabelIndex& trees_;
  std::map<StreamId, Watcher> by_stream_;
  std::map<std::string, Topic> by_tree_;
  std::map<std::string, Topic> by_selector_;
  size_t replays_ = 0;
};

}  // namespace grove::fleet
