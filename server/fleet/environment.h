#pragma once

#include "absl/status/status.h"
#include "grove/v1/robot_service.pb.h"
#include "grove/v1/state.pb.h"
#include "server/fleet/base.h"

namespace grove::fleet {

// Where the fleet's commands go. No method may block, or call back into the fleet.
class Environment {
 public:
  virtual ~Environment() = default;

  // Messages to one stream must arrive in order, or the stream must break.
  virtual void Send(StreamId stream, const v1::ExecuteResponse& message) = 0;
  virtual void Send(StreamId stream, const v1::FeedResponse& message) = 0;
  // The fleet has forgotten the stream, and ignores whatever else comes from it.
  virtual void Close(StreamId stream, const absl::Status& status) = 0;
  // Watchers::Pull has something for the stream, after it last had nothing.
  virtual void WatchReady(StreamId stream) = 0;

  virtual void Log(const v1::Event& event) = 0;
  // A running count of real time. It feeds metrics and cuts long work into slices, and decides
  // nothing else.
  virtual Duration Stopwatch() = 0;
};

}  // namespace grove::fleet
