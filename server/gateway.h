#pragma once

#include <chrono>
#include <map>
#include <string>

#include "absl/status/statusor.h"
#include "google/protobuf/message.h"

namespace grove::server {

// Who asks, and of which fleet: the values of `authorization` and `grove-fleet`, or empty.
struct Origin {
  std::string authorization;
  std::string fleet;
};

// The way in for the dashboard. A call is checked, counted and forwarded to the fleet's owner like
// one from the network. Thread-safe; each method blocks until its answer.
class Gateway {
 public:
  // A unary method of TreeService.
  virtual absl::Status Call(const Origin& origin, const google::protobuf::MethodDescriptor& method,
                            const google::protobuf::Message& request,
                            google::protobuf::Message& response,
                            std::chrono::milliseconds timeout) = 0;
  // What http::RenderView gives at the fleet's owner.
  virtual absl::StatusOr<std::string> View(
      const Origin& origin, const std::string& path,
      const std::multimap<std::string, std::string>& query) = 0;
  // This server's own, in Prometheus's text format, for the fleets that the token may use.
  virtual absl::StatusOr<std::string> Metrics(const Origin& origin) = 0;

 protected:
  ~Gateway() = default;
};

}  // namespace grove::server
