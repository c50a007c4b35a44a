#include "grove/engine/types.h"

#include <array>

namespace grove::engine {

std::string_view StatusName(NodeStatus status) {
  constexpr std::array<std::string_view, 5> kNames = {"IDLE", "RUNNING", "SUCCESS", "FAILURE",
                                                      "SKIPPED"};
  return kNames.at(static_cast<size_t>(status));
}

}  // namespace grove::engine
