#pragma once

#include <cstdint>

namespace grove::rpc {

struct OverloadStats {
  double load = 0;  // As the Governor has it.
  uint64_t refused_robots = 0;
  uint64_t refused_reads = 0;
  uint64_t messages_saved = 0;
};

}  // namespace grove::rpc
