#pragma once

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "server/inspector.h"
#include "server/keyring.h"
#include "server/options.h"

namespace grove::server {

// A fleet, its store and its gRPC services, on threads of their own.
class Server {
 public:
  // Restores what is stored, then listens. `keyring` must outlive the server.
  static absl::StatusOr<std::unique_ptr<Server>> Start(const Options& options,
                                                       const Keyring& keyring);

  // Stores what is pending and ends every call. It halts no robot: each carries on within its
  // lease, so that a quick restart goes unnoticed.
  virtual ~Server() = default;

  // HOST:PORT, with the port that it got.
  virtual const std::string& address() const = 0;
  virtual void Inspect(Inspection inspection) = 0;
  // Once it returns, the keyring's present tokens are in force, for open streams too.
  virtual void TakeNewTokens() = 0;
};

}  // namespace grove::server
