#include "server/credentials.h"

#include <fmt/core.h>
#include <grpcpp/security/server_credentials.h>
#include <openssl/ssl.h>

#include <fstream>
#include <iterator>

#include "server/status_macros.h"

namespace grove::server {
namespace {

absl::StatusOr<std::string> ReadFile(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  if (!file) return absl::FailedPreconditionError(fmt::format("cannot read {}", path));
  return std::string(std::istreambuf_iterator<char>(file), {});
}

// gRPC would say only that it cannot listen.
absl::Status CheckPem(const TlsFiles& tls) {
  const std::unique_ptr<SSL_CTX, decltype(&SSL_CTX_free)> context(SSL_CTX_new(TLS_server_method()),
                                                                  &SSL_CTX_free);
  SSL_CTX_set_default_passwd_cb(context.get(), [](char*, int, int, void*) { return 0; });
  const auto not_a = [](const std::string& path, const char* what) {
    return absl::InvalidArgumentError(fmt::format("{} is not {}", path, what));
  };
  if (SSL_CTX_use_certificate_chain_file(context.get(), tls.certificate.c_str()) != 1) {
    return not_a(tls.certificate, "a certificate in PEM");
  }
  if (SSL_CTX_use_PrivateKey_file(context.get(), tls.key.c_str(), SSL_FILETYPE_PEM) != 1 ||
      SSL_CTX_check_private_key(context.get()) != 1) {
    return not_a(tls.key, "that certificate's private key, in PEM with no passphrase");
  }
  if (!tls.client_ca.empty() &&
      SSL_CTX_load_verify_file(context.get(), tls.client_ca.c_str()) != 1) {
    return not_a(tls.client_ca, "a certificate in PEM");
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Tokens> LoadTokens(const std::string& path) {
  if (path.empty()) return Tokens();
  GROVE_ASSIGN_OR_RETURN(const std::string text, ReadFile(path));
  absl::StatusOr<Tokens> tokens = Tokens::Parse(text);
  if (tokens.ok()) return tokens;
  return absl::InvalidArgumentError(
      fmt::format("{}: {}", path, std::string(tokens.status().message())));
}

absl::StatusOr<std::shared_ptr<grpc::ServerCredentials>> LoadCredentials(const TlsFiles& tls) {
  if (tls.certificate.empty()) return grpc::InsecureServerCredentials();
  grpc::SslServerCredentialsOptions ssl;
  auto& pair = ssl.pem_key_cert_pairs.emplace_back();
  GROVE_ASSIGN_OR_RETURN(pair.cert_chain, ReadFile(tls.certificate));
  GROVE_ASSIGN_OR_RETURN(pair.private_key, ReadFile(tls.key));
  if (!tls.client_ca.empty()) {
    GROVE_ASSIGN_OR_RETURN(ssl.pem_root_certs, ReadFile(tls.client_ca));
    ssl.client_certificate_request = GRPC_SSL_REQUEST_AND_REQUIRE_CLIENT_CERTIFICATE_AND_VERIFY;
  }
  GROVE_RETURN_IF_ERROR(CheckPem(tls));
  return grpc::SslServerCredentials(ssl);
}

}  // namespace grove::server
