#pragma once

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "server/options.h"
#include "server/tokens.h"

namespace grpc {
class ServerCredentials;
}

// Reads the files that say who the server is and who may call it.
namespace grove::server {

// No tokens if `path` is empty.
absl::StatusOr<Tokens> LoadTokens(const std::string& path);
// Plain text if `tls` has no certificate.
absl::StatusOr<std::shared_ptr<grpc::ServerCredentials>> LoadCredentials(const TlsFiles& tls);

}  // namespace grove::server
