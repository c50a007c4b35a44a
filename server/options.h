#pragma once

#include <cstddef>
#include <string>
#include <variant>

#include "server/fleet/base/limits.h"
#include "server/log.h"

namespace grove::server {

struct CallLimits {
  size_t calls = 10'000;  // Unary, and not yet answered.
  size_t streams = 50'000;
  size_t queue_bytes = size_t{8} << 20;  // Unread by one stream's client.
  size_t load_percent = 75;              // Of the event loop, past which new robots are refused.
};

// Paths of PEM files.
struct TlsFiles {
  std::string certificate;  // If empty, there is no TLS.
  std::string key;
  std::string client_ca;  // If set, clients must show a certificate that it signed.
  std::string peer_ca;    // Signed the other servers' certificates.
};

struct Options {
  std::string listen = "127.0.0.1:50051";
  std::string http;  // If empty, off.
  bool http_actions = false;
  std::string data_dir;   // With neither this nor `store`, nothing is stored.
  std::string store;      // A PostgreSQL URL. It may hold a password.
  std::string advertise;  // If empty, `listen`.
  int owner_lease_ms = 1000;
  // Unless kNone, the state is moved, and nothing is served.
  enum class Move { kNone, kToStore, kToDataDir } move = Move::kNone;
  std::string backup;  // If set, `data_dir` is copied to this file, and nothing is served.
  TlsFiles tls;
  std::string tokens_file;
  LogLevel log_level = LogLevel::kInfo;
  size_t max_fleets = 32;
  fleet::Limits limits;
  CallLimits call_limits;
};

// The options of a command line, or else, having printed help or an error, the code to exit with.
std::variant<Options, int> ParseOptions(int argc, char** argv);

}  // namespace grove::server
