#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "server/options.h"
#include "server/tokens.h"

struct ssl_ctx_st;

namespace grove::server {

// Who the server is and who may call it, as the files said at one moment.
struct Keys {
  struct Tls {
    // In PEM. With no `client_ca`, clients need no certificate.
    std::string certificate;
    std::string key;
    std::string client_ca;
    std::string peer_ca;
    std::shared_ptr<ssl_ctx_st> context;  // The same, for OpenSSL.
  };

  Tokens tokens;
  std::optional<Tls> tls;
};

// The keys in force. Thread-safe.
class Keyring {
 public:
  // It has no keys until Load has succeeded. Either kind of file may be left out.
  Keyring(std::string tokens_file, TlsFiles tls)
      : tokens_file_(std::move(tokens_file)), tls_(std::move(tls)) {}

  // Reads the files. If any is bad, nothing changes.
  absl::Status Load();
  std::shared_ptr<const Keys> current() const;

 private:
  const std::string tokens_file_;
  const TlsFiles tls_;
  mutable std::mutex mutex_;
  std::shared_ptr<const Keys> current_;
};

}  // namespace grove::server
