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
};

// Paths of PEM files.
struct TlsFiles {
  std::string certificate;  // If empty, there is no TLS.
  std::string key;
  std::string client_ca;  // If set, clients must show a certificate that it signed.
};

struct Options {
  std::string listen = "127.0.0.1:50051";
  std::string http;      // If empty, off.
  std::string data_dir;  // If empty, nothing is stored.
  std::string backup;    // If set, `data_dir` is copied to this file, and nothing is served.
  TlsFiles tls;
  std::string tokens_file;
  LogLevel log_level = LogLevel::kInfo;
  fleet::Limits limits;
  CallLimits call_limits;
};

// The options of a command line, or else, having printed help or an error, the code to exit with.
std::variant<Options, int> ParseOptions(int argc, char** argv);

}  // namespace grove::server
