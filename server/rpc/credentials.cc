#include "server/rpc/credentials.h"

#include <grpc/grpc.h>
#include <grpc/grpc_security.h>

#include <mutex>
#include <type_traits>
#include <utility>

namespace grove::rpc {
namespace {

// In gRPC 1.51 the class is an interface. Later it wraps core credentials, which may be null.
template <typename Base = grpc::ServerCredentials, bool kInterface = std::is_abstract_v<Base>>
struct CredentialsBase : Base {};
template <typename Base>
struct CredentialsBase<Base, false> : Base {
  CredentialsBase() : Base(nullptr) {}
};

// gRPC's C++ API can only poll the files, and would take one that is half written.
class KeyringCredentials final : public CredentialsBase<> {
 public:
  explicit KeyringCredentials(const server::Keyring& keyring) : keyring_(keyring) {}

  void SetAuthMetadataProcessor(const std::shared_ptr<grpc::AuthMetadataProcessor>&) override {}

 private:
  int AddPortToServer(const std::string& address, grpc_server* server) override {
    grpc_server_credentials* credentials = grpc_ssl_server_credentials_create_with_options(
        grpc_ssl_server_credentials_create_options_using_config_fetcher(
            keyring_.current()->tls->client_ca.empty()
                ? GRPC_SSL_DONT_REQUEST_CLIENT_CERTIFICATE
                : GRPC_SSL_REQUEST_AND_REQUIRE_CLIENT_CERTIFICATE_AND_VERIFY,
            Fetch, this));
    const int port = grpc_server_add_http2_port(server, address.c_str(), credentials);
    grpc_server_credentials_release(credentials);
    return port;
  }

  // Called before each handshake.
  static grpc_ssl_certificate_config_reload_status Fetch(
      void* data, grpc_ssl_server_certificate_config** config) {
    auto& self = *static_cast<KeyringCredentials*>(data);
    const std::lock_guard lock(self.mutex_);
    const std::shared_ptr<const server::Keys> keys = self.keyring_.current();
    if (std::exchange(self.given_, keys) == keys) {
      return GRPC_SSL_CERTIFICATE_CONFIG_RELOAD_UNCHANGED;
    }
    const server::Keys::Tls& tls = *keys->tls;
    const grpc_ssl_pem_key_cert_pair pair{tls.key.c_str(), tls.certificate.c_str()};
    // gRPC aborts without roots, even where it asks no client for a certificate.
    const std::string& roots = tls.client_ca.empty() ? tls.certificate : tls.client_ca;
    *config = grpc_ssl_server_certificate_config_create(roots.c_str(), &pair, 1);
    return GRPC_SSL_CERTIFICATE_CONFIG_RELOAD_NEW;
  }

  const server::Keyring& keyring_;
  std::mutex mutex_;
  std::shared_ptr<const server::Keys> given_;
};

}  // namespace

std::shared_ptr<grpc::ServerCredentials> CredentialsFrom(const server::Keyring& keyring) {
  if (!keyring.current()->tls) return grpc::InsecureServerCredentials();
  return std::make_shared<KeyringCredentials>(keyring);
}

}  // namespace grove::rpc
