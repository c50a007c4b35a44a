#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "server/inspector.h"
#include "server/rpc/overload/overload_stats.h"

namespace grove::server::http {

// What belongs to no one fleet.
struct ServerFigures {
  RpcCounts calls;
  rpc::OverloadStats overload;
  bool serving = false;
  size_t servers = 0;
  size_t fleets_here = 0;
  size_t fleets_elsewhere = 0;
  size_t fleets_unowned = 0;
  uint64_t tenures = 0;
  uint64_t lapses = 0;
  uint64_t went_back = 0;
};

// Prometheus's text format. `fleets` go by name.
std::string Metrics(const ServerFigures& server, const std::map<std::string, Inspector>& fleets);

}  // namespace grove::server::http
