#pragma once

#include <grpcpp/channel.h>
#include <grpcpp/client_context.h>
#include <grpcpp/security/credentials.h>

#include <memory>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "grove/client/connection.h"

namespace grove::client_internal {

// What a server has said in the trailers of a call that failed.
struct Refusal {
  // The call had no effect.
  bool untouched = false;
  // How long it asks the caller to stay away, and up to a quarter more.
  Duration retry_after = Duration::zero();
};

Refusal RefusalOf(const grpc::ClientContext& finished);

// Connection options that have been checked, with their files read.
class Dialer {
 public:
  static absl::StatusOr<Dialer> Create(const ConnectionOptions& options);

  // With kOn, a call on a link that has died silently ends within ten seconds.
  enum class Keepalive { kOff, kOn };

  // A channel to one of addresses() that shares its connection with no other.
  std::shared_ptr<grpc::Channel> NewChannel(size_t address = 0,
                                            Keepalive keepalive = Keepalive::kOff) const;
  // Adds the token and the fleet to a call.
  void Authorize(grpc::ClientContext& context) const;
  // Converts the status of a call that its caller did not cancel. One that did not reach the
  // server, or was cut off, is Unavailable and names the server.
  absl::Status Explain(const grpc::Status& status, size_t address) const;
  absl::Status Silence(size_t address) const;

  const ConnectionOptions& options() const { return options_; }
  // The gRPC targets of options().address: at least one.
  const std::vector<std::string>& addresses() const { return addresses_; }
  // How long a channel gets to connect before it is given up. gRPC itself would wait two
  // minutes for a lost DNS query, and 20 s at an address that the server has left.
  Duration attempt_time() const;

 private:
  Dialer(ConnectionOptions options, std::shared_ptr<grpc::ChannelCredentials> credentials);

  ConnectionOptions options_;
  std::vector<std::string> addresses_;
  std::shared_ptr<grpc::ChannelCredentials> credentials_;
};

}  // namespace grove::client_internal
