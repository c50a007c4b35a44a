#pragma once

#include <grpcpp/security/server_credentials.h>

#include <memory>

#include "server/keyring.h"

namespace grove::rpc {

// Each new connection gets the certificate that `keyring` has then, or plain text if it has none.
// The result must outlive the gRPC server.
std::shared_ptr<grpc::ServerCredentials> CredentialsFrom(const server::Keyring& keyring);

}  // namespace grove::rpc
