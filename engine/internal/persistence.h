#pragma once

#include "absl/status/status.h"
#include "grove/engine/internal/machine.h"
#include "grove/engine/snapshot.h"

namespace grove::engine::internal {

Snapshot SaveMachine(Machine& machine);

// Requires a new machine, which is of no use after a failure.
absl::Status RestoreMachine(const Snapshot& snapshot, Machine& machine);

}  // namespace grove::engine::internal
