#pragma once

#include <string>

#include "grove/client/clock.h"

namespace grove {

// How to reach a server. Each Controller, Feeder and Executor opens a connection of its own.
struct ConnectionOptions {
  // The defaults, overridden by GROVE_SERVER, GROVE_FLEET, GROVE_TOKEN, GROVE_CA, GROVE_CERT and
  // GROVE_KEY where they are set and not empty.
  static ConnectionOptions FromEnvironment();

  // HOST:PORT, or several with commas between them, for servers that share a store. The client
  // uses the first that answers, and leaves one that refuses or falls silent.
  std::string address = "127.0.0.1:50051";
  // Sent as a bearer token, in the clear unless TLS is on.
  std::string token;
  // PEM files. Any of them turns TLS on. `cert_file` and `key_file` go together, for mutual TLS.
  std::string ca_file;
  std::string cert_file;
  std::string key_file;
  // Turns TLS on without a file: the system's CAs vouch for the server.
  bool tls = false;
  // How long a Controller's call waits for a connection before it is UNAVAILABLE. Feeders and
  // executors keep trying. Of a name's several addresses, each in turn gets two fifths of it.
  Duration connect_timeout = std::chrono::seconds(5);
  // The fleet that every call is for. If empty, `default`.
  std::string fleet;
};

}  // namespace grove
