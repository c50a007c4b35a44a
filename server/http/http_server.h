#pragma once

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "server/gateway.h"
#include "server/keyring.h"
#include "server/options.h"

namespace grove::server::http {

// Serves the console and /metrics on a few threads of its own.
class HttpServer {
 public:
  // Listens on `options.http`. It calls `gateway` until it is destroyed.
  static absl::StatusOr<std::unique_ptr<HttpServer>> Start(
      const Options& options, const std::shared_ptr<const Keyring>& keyring, Gateway& gateway);
  virtual ~HttpServer() = default;

  // With the port that it got.
  virtual const std::string& url() const = 0;
};

}  // namespace grove::server::http
