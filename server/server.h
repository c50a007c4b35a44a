#pragma once

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "server/gateway.h"
#include "server/keyring.h"
#include "server/options.h"

namespace grove::server {

// Fleets, their stores and the gRPC services, on threads of their own.
class Server {
 public:
  // Listens, and restores what is stored or joins the other servers. `keyring` must outlive the
  // server.
  static absl::StatusOr<std::unique_ptr<Server>> Start(const Options& options,
                                                       const Keyring& keyring);

  // Hands its fleets over, with what is pending stored, and ends every call. It halts no robot:
  // each carries on within its lease, so that a quick restart goes unnoticed.
  virtual ~Server() = default;

  // HOST:PORT, with the port that it got.
  virtual const std::string& address() const = 0;
  // For the log. It holds no secret.
  virtual std::string DescribeStore() const = 0;
  virtual Gateway& gateway() = 0;
  // Once it returns, the keyring's present tokens are in force, for open streams too.
  virtual void TakeNewTokens() = 0;
};

}  // namespace grove::server
