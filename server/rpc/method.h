#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <string>
#include <utility>

#include "google/protobuf/message_lite.h"
#include "server/fleet/base/types.h"
#include "server/rpc/overload/governor.h"
#include "server/tokens.h"

// What the code that serves an RPC sees of it. All of this is for an event loop's thread.
namespace grove::rpc {

// Fleet streams go by the same numbers.
using CallId = fleet::StreamId;

// For the methods that take XML or values.
inline constexpr size_t kLargestRequest = size_t{16} << 20;

inline constexpr char kFleetHeader[] = "grove-fleet";
inline constexpr char kForwardedHeader[] = "grove-forwarded";

// Marks a refusal as having had no effect, so that the caller may send the call again. Like every
// payload of a status, the mark leaves as a trailer.
absl::Status Untouched(absl::Status status);
bool IsUntouched(const absl::Status& status);

absl::Status MalformedRequest();

// A message as it arrived.
class Payload {
 public:
  virtual size_t size() const = 0;
  virtual absl::Status ParseInto(google::protobuf::MessageLite& message) = 0;
  // Its bytes, to parse on another thread.
  virtual std::string Copy() const = 0;

 protected:
  ~Payload() = default;
};

// One that has been copied.
class CopiedPayload final : public Payload {
 public:
  explicit CopiedPayload(const std::string& bytes) : bytes_(bytes) {}

  size_t size() const override { return bytes_.size(); }
  absl::Status ParseInto(google::protobuf::MessageLite& message) override {
    return message.ParseFromString(bytes_) ? absl::OkStatus() : MalformedRequest();
  }
  std::string Copy() const override { return bytes_; }

 private:
  const std::string& bytes_;
};

struct CallInfo {
  using Deadline = std::chrono::system_clock::time_point;

  fleet::Duration time_left() const {
    if (deadline == Deadline::max()) return fleet::Duration::max();
    return deadline - std::chrono::system_clock::now();
  }

  CallId id = 0;
  std::shared_ptr<const server::Identity> identity;
  Deadline deadline = Deadline::max();
  std::string fleet;
  std::string authorization;
  bool forwarded = false;  // By another server.
};

// Answers calls. One that has ended is ignored. No method calls back into a handler.
class Outlet {
 public:
  // Ends a unary call, or queues a message on a stream.
  virtual void Send(CallId id, const google::protobuf::MessageLite& message) = 0;
  // Ends a call, after what is queued. Its handler hears no more.
  virtual void Finish(CallId id, const absl::Status& status) = 0;
  // Has a stream's handler hear OnDrained, on a later turn.
  virtual void AwaitDrain(CallId id) = 0;
  // Has a stream's handler that is kAway Continue, on a later turn.
  virtual void Recall(CallId id) = 0;

 protected:
  ~Outlet() = default;
};

// Serves one streaming call. It is destroyed some time after the call has ended, for any reason,
// and never from within an Outlet method.
class StreamHandler {
 public:
  // How far it is with its last message. The next is read only when it is done.
  enum class Work {
    kDone,
    kPartly,  // Continue is called on each later turn of the loop.
    kAway,    // On another thread. Continue is called after Outlet::Recall.
  };

  virtual ~StreamHandler() = default;
  // An error, here or from Continue, ends the call.
  virtual absl::Status OnMessage(Payload& payload) = 0;
  virtual Work work() const { return Work::kDone; }
  virtual absl::Status Continue() { return absl::OkStatus(); }
  // Every queued message has been written.
  virtual void OnDrained() {}
  // The client will send no more. True if answers are still on their way, and the handler will see
  // to the call's end itself.
  virtual bool OutlivesInput() { return false; }
};

struct Method {
  server::Access access = server::Access::kControl;
  // Whether it is still taken when the server has its fill of calls.
  bool urgent = false;
  // Whether its OnDrained gives way to every other kind of work.
  bool background = false;
  size_t max_request_bytes = size_t{1} << 20;
  // One of the two. `unary` returns an error, or sees to it that the Outlet answers.
  std::function<absl::Status(const CallInfo&, Payload&)> unary;
  std::function<std::unique_ptr<StreamHandler>(const CallInfo&)> stream;
  // For a robot's stream: who it is, by its first message.
  std::function<Governor::Applicant(Payload&)> introduce;
  // For a unary method that may answer late: told of a call that was cancelled before that.
  std::function<void(const CallInfo&)> abandoned;
};

}  // namespace grove::rpc
