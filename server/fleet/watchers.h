#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "grove/v1/tree_service.pb.h"
#include "server/fleet/base.h"
#include "server/fleet/selector.h"

namespace grove::fleet {

// The open Watch calls. Each pulls a message when it has sent its last, so a slow one costs a
// bounded queue and nothing else.
class Watchers {
 public:
  explicit Watchers(Fleet& fleet) : fleet_(fleet) {}

  size_t size() const { return by_stream_.size(); }
  // Pull at once after it: a snapshot is ready.
  absl::Status Open(StreamId stream, const v1::WatchRequest& request);
  void Close(StreamId stream);
  std::optional<v1::WatchResponse> Pull(StreamId stream);

  void OnChange(const Station& station) {
    if (!by_stream_.empty()) Deliver(station, nullptr);
  }
  void OnEvent(const Station& station, const v1::Event& event) {
    if (!by_stream_.empty()) Deliver(station, &event);
  }
  void OnNodeStatus(const Station& station, NodeId node, NodeStatus status) {
    if (!by_stream_.empty()) DeliverNodeStatus(station, node, status);
  }

 private:
  struct Watcher {
    StreamId stream = 0;
    Target target;
    bool asleep = false;  // Its last Pull had nothing.
    bool gap = false;
    bool snapshot_due = true;
    std::optional<std::string> snapshot_after;  // The last ID of a snapshot that is under way.
    std::vector<v1::Event> events;
    std::set<std::string> changed;
  };

  void Deliver(const Station& station, const v1::Event* event);
  void DeliverNodeStatus(const Station& station, NodeId node, NodeStatus status);
  void Queue(Watcher& watcher, const v1::Event& event) const;
  void Rouse(Watcher& watcher) const;
  void PullSnapshot(Watcher& watcher, v1::WatchResponse& response) const;
  void PullChanges(Watcher& watcher, v1::WatchResponse& response) const;

  Fleet& fleet_;
  std::map<StreamId, Watcher> by_stream_;
  absl::flat_hash_map<std::string, std::vector<Watcher*>> by_tree_;  // "" for selectors.
};

}  // namespace grove::fleet
