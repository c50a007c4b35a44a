#pragma once

#include <vector>

#include "grove/engine/internal/machine.h"

namespace grove::engine::internal {

// See Tree::ExpiredInputs. Names each slot once.
std::vector<Unknown> FindExpiredInputs(const Machine& machine);

}  // namespace grove::engine::internal
