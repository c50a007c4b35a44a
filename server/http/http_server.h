#pragma once

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "server/fleet/fleet.h"  // An Inspection cannot be made or called without it.
#include "server/inspector.h"
#include "server/keyring.h"
#include "server/options.h"

namespace grove::server::http {

// Serves the dashboard and /metrics on a few threads of its own. It changes nothing.
class HttpServer {
 public:
  // Listens on `options.http`. It calls `inspector` until it is destroyed.
  static absl::StatusOr<std::unique_ptr<HttpServer>> Start(
      const Options& options, const std::shared_ptr<const Keyring>& keyring, Inspector inspector);
  virtual ~HttpServer() = default;

  // With the port that it got.
  virtual const std::string& url() const = 0;
};

}  // namespace grove::server::http
