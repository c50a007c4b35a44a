#include "server/keyring.h"

#include <fmt/core.h>
#include <openssl/ssl.h>

#include <fstream>
#include <sstream>

#include "server/status_macros.h"

namespace grove::server {
namespace {

absl::StatusOr<std::string> ReadFile(const std::string& path) {
  const std::ifstream file(path, std::ios::binary);
  if (!file) return absl::FailedPreconditionError(fmt::format("cannot read {}", path));
  std::ostringstream text;
  text << file.rdbuf();
  return text.str();
}

absl::StatusOr<Tokens> LoadTokens(const std::string& path) {
  GROVE_ASSIGN_OR_RETURN(const std::string text, ReadFile(path));
  absl::StatusOr<Tokens> tokens = Tokens::Parse(text);
  if (tokens.ok()) return tokens;
  return absl::InvalidArgumentError(
      fmt::format("{}: {}", path, std::string(tokens.status().message())));
}

// It also finds what is wrong with the files, where gRPC would say only that it cannot listen.
absl::Status Configure(SSL_CTX* context, const TlsFiles& tls) {
  SSL_CTX_set_default_passwd_cb(context, [](char*, int, int, void*) { return 0; });
  SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
  // Without one, OpenSSL fails a browser's second connection under mutual TLS.
  constexpr unsigned char kSessionContext[] = "grove";
  SSL_CTX_set_session_id_context(context, kSessionContext, sizeof kSessionContext);
  const auto not_a = [](const std::string& path, const char* what) {
    return absl::InvalidArgumentError(fmt::format("{} is not {}", path, what));
  };
  if (SSL_CTX_use_certificate_chain_file(context, tls.certificate.c_str()) != 1) {
    return not_a(tls.certificate, "a certificate in PEM");
  }
  if (SSL_CTX_use_PrivateKey_file(context, tls.key.c_str(), SSL_FILETYPE_PEM) != 1 ||
      SSL_CTX_check_private_key(context) != 1) {
    return not_a(tls.key, "that certificate's private key, in PEM with no passphrase");
  }
  const std::unique_ptr<X509_STORE, decltype(&X509_STORE_free)> peers(X509_STORE_new(),
                                                                      X509_STORE_free);
  if (!tls.peer_ca.empty() && X509_STORE_load_file(peers.get(), tls.peer_ca.c_str()) != 1) {
    return not_a(tls.peer_ca, "a certificate in PEM");
  }
  if (tls.client_ca.empty()) return absl::OkStatus();
  if (SSL_CTX_load_verify_file(context, tls.client_ca.c_str()) != 1) {
    return not_a(tls.client_ca, "a certificate in PEM");
  }
  SSL_CTX_set_verify(context, SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT, nullptr);
  return absl::OkStatus();
}

absl::StatusOr<Keys::Tls> LoadTls(const TlsFiles& files) {
  Keys::Tls tls{.context = {SSL_CTX_new(TLS_server_method()), SSL_CTX_free}};
  GROVE_ASSIGN_OR_RETURN(tls.certificate, ReadFile(files.certificate));
  GROVE_ASSIGN_OR_RETURN(tls.key, ReadFile(files.key));
  if (!files.client_ca.empty()) {
    GROVE_ASSIGN_OR_RETURN(tls.client_ca, ReadFile(files.client_ca));
  }
  tls.peer_ca = files.client_ca.empty() ? tls.certificate : tls.client_ca;
  if (!files.peer_ca.empty()) {
    GROVE_ASSIGN_OR_RETURN(tls.peer_ca, ReadFile(files.peer_ca));
  }
  GROVE_RETURN_IF_ERROR(Configure(tls.context.get(), files));
  return tls;
}

}  // namespace

absl::Status Keyring::Load() {
  auto keys = std::make_shared<Keys>();
  if (!tokens_file_.empty()) {
    GROVE_ASSIGN_OR_RETURN(keys->tokens, LoadTokens(tokens_file_));
  }
  if (!tls_.certificate.empty()) {
    GROVE_ASSIGN_OR_RETURN(keys->tls, LoadTls(tls_));
  }
  const std::lock_guard lock(mutex_);
  current_ = std::move(keys);
  return absl::OkStatus();
}

std::shared_ptr<const Keys> Keyring::current() const {
  const std::lock_guard lock(mutex_);
  return current_;
}

}  // namespace grove::server
