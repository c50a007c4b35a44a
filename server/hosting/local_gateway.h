#pragma once

#include <string>

#include "server/gateway.h"
#include "server/hosting/residents.h"
#include "server/keyring.h"

namespace grove::hosting {

// Hands the dashboard's calls to the front loop, with no socket between.
class LocalGateway final : public server::Gateway {
 public:
  LocalGateway(const Front& front, const Residents& residents, const server::Keyring& keyring)
      : front_(front), residents_(residents), keyring_(keyring) {}

  absl::Status Call(const server::Origin& origin, const google::protobuf::MethodDescriptor& method,
                    const google::protobuf::Message& request, google::protobuf::Message& response,
                    std::chrono::milliseconds timeout) override;
  absl::StatusOr<std::string> View(const server::Origin& origin, const std::string& path,
                                   const std::multimap<std::string, std::string>& query) override;
  absl::StatusOr<std::string> Metrics(const server::Origin& origin) override;

 private:
  const Front front_;
  const Residents& residents_;
  const server::Keyring& keyring_;
};

}  // namespace grove::hosting
