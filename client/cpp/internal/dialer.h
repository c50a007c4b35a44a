#pragma once

#include <memory>
#include <string>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "grove/client/connection.h"

namespace grpc {
class Channel;
class ChannelCredentials;
class ClientContext;
class Status;
}  // namespace grpc

namespace grove::client_internal {

inline constexpr Duration kMinReconnectDelay = std::chrono::milliseconds(100);
inline constexpr Duration kMaxReconnectDelay = std::chrono::milliseconds(500);

// Connection options that have been checked, with their files read.
class Dialer {
 public:
  static absl::StatusOr<Dialer> Create(const ConnectionOptions& options);

  // With kOn, a call on a link that has died silently ends within ten seconds.
  enum class Keepalive { kOff, kOn };

  // A channel that shares its connection with no other.
  std::shared_ptr<grpc::Channel> NewChannel(Keepalive keepalive = Keepalive::kOff) const;
  // Adds the token to a call.
  void Authorize(grpc::ClientContext& context) const;
  // Converts the status of a call that its caller did not cancel. One that did not reach the
  // server, or was cut off, is Unavailable and names the server.
  absl::Status Explain(const grpc::Status& status) const;

  const ConnectionOptions& options() const { return options_; }
  // How long a channel gets to connect before a new one is tried. gRPC itself would wait two
  // minutes for a lost DNS query, and 20 s at an address that the server has left.
  Duration attempt_time() const;

 private:
  Dialer(ConnectionOptions options, std::shared_ptr<grpc::ChannelCredentials> credentials);

  ConnectionOptions options_;
  std::shared_ptr<grpc::ChannelCredentials> credentials_;
};

}  // namespace grove::client_internal
