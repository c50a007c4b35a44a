#pragma once

#include <memory>

#include "absl/status/status.h"
#include "grove/v1/robot_service.pb.h"
#include "grove/v1/state.pb.h"
#include "server/fleet/base/types.h"

namespace grove::fleet {

// Where the fleet's commands go. No method may block, or call back into the fleet.
//
// A large value in a message or a reply is already in wire form, and shows only once that has been
// serialized and parsed.
class Environment {
 public:
  virtual ~Environment() = default;

  // Messages to one stream must arrive in order, or the stream must break.
  virtual void Send(StreamId stream, const v1::ExecuteResponse& message) = 0;
  virtual void Send(StreamId stream, const v1::FeedResponse& message) = 0;
  // The fleet has forgotten the stream, and ignores whatever else comes from it.
  virtual void Close(StreamId stream, const absl::Status& status) = 0;
  // The fleet has more for this stream. On a later turn, once all that was sent has been written,
  // call Fleet::OnExecuteDrained or Fleet::PullWatch.
  virtual void AwaitDrain(StreamId stream) = 0;

  virtual void Log(const v1::Event& event) = 0;
  // Frees what takes too long to free on the thread that sends halts. Called on any thread.
  virtual void Dispose(std::shared_ptr<const void> garbage) = 0;
  // A running count of real time. It feeds metrics and cuts long work into slices, and decides
  // nothing else.
  virtual Duration Stopwatch() = 0;
  // Whether feeders should be asked to send fewer messages.
  virtual bool Overloaded() { return false; }
};

}  // namespace grove::fleet
