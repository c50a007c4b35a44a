#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <stop_token>

#include "absl/status/status.h"
#include "grove/client/internal/line.h"
#include "grove/v1/tree_service.grpc.pb.h"

namespace grove::client_internal {

// Whether a call may be sent again although it may have reached the server.
enum class Repeat { kNever, kSafe, kUntilFirstMessage };

// Makes blocking calls of TreeService, and sends each again where that does no harm. Thread-safe.
class Caller {
 public:
  using Stub = v1::TreeService::Stub;
  // One attempt. It tells the Use of each message that it gets.
  using Send = std::function<grpc::Status(Stub&, grpc::ClientContext&, Line::Use&)>;

  explicit Caller(Dialer dialer) : line_(std::move(dialer), Dialer::Keepalive::kOn) {}

  // `deadline` is on Clock, or Time::max().
  absl::Status Invoke(Time deadline, const std::stop_token& stop, Repeat repeat, const Send& send);

 private:
  struct Attempt {
    absl::Status status;
    Refusal refusal;
    bool answered = false;
  };

  Attempt Try(const std::shared_ptr<Connection>& connection, Time deadline,
              const std::stop_token& stop, Duration patience, bool may_cancel, const Send& send);
  std::shared_ptr<Stub> StubOf(const std::shared_ptr<Connection>& connection);

  Line line_;
  std::mutex mutex_;
  // The latest, since making one registers every method.
  std::shared_ptr<Connection> stub_connection_;
  std::shared_ptr<Stub> stub_;
};

}  // namespace grove::client_internal
