#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "server/gateway.h"

namespace grove::server::http {

// TreeService, as one browser may call it for one fleet.
struct Remote {
  // Requests and replies are in Protobuf's JSON. Ask takes the methods that change nothing, and Act
  // those that the console has a button for.
  absl::StatusOr<std::string> Ask(const std::string& method, const std::string& request) const;
  absl::StatusOr<std::string> Act(const std::string& method, const std::string& request) const;

  absl::Status Call(const std::string& method, const google::protobuf::Message& request,
                    google::protobuf::Message& response) const;

  Gateway& gateway;
  Origin origin;
};

}  // namespace grove::server::http
