#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "grove/v1/robot_service.pb.h"
#include "server/fleet/writes.h"

namespace grove::fleet {

// The server's side of RobotService.Feed.
class Feeds {
 public:
  explicit Feeds(Fleet& fleet) : fleet_(fleet) {}

  size_t size() const { return by_stream_.size(); }
  void Open(StreamId stream, std::shared_ptr<const Principal> principal);
  // Applies readings from number `first` on, for one slice at most. If some are left, returns where
  // to go on from, which must come before the stream's next message.
  std::optional<int> OnMessage(StreamId stream, const v1::FeedRequest& request, int first = 0);
  void OnClosed(StreamId stream);

 private:
  struct Feed {
    std::shared_ptr<const Principal> principal;
    std::shared_ptr<const Writer> writer;  // Null before the first message.
    std::string process;                   // Empty if it does not say.
    uint64_t attempt = 0;
  };

  absl::Status Greet(StreamId stream, Feed& feed, const v1::FeedRequest& request);
  absl::Status Apply(const Feed& feed, const v1::Reading& reading);

  Fleet& fleet_;
  std::map<StreamId, Feed> by_stream_;
  absl::flat_hash_map<std::string, StreamId> by_process_;
};

}  // namespace grove::fleet
