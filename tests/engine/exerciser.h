#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "grove/engine/program.h"
#include "grove/engine/snapshot.h"

namespace grove::engine::test {

// Drives a tree through random writes, expiries, results, dropped ticks, timers and halts, beside
// a twin that is saved and restored before and after every tick. Returns the first way in which
// either breaks the contract of tree.h, or differs from the other; empty if none.
//
// A leaf is a condition, an instant action or a query if its name begins with C, I or Q, and
// otherwise a long action.
std::string Exercise(const std::shared_ptr<const Program>& program, uint32_t seed, int steps);

// Equal for equal snapshots, whatever the order of their entries.
std::string Dump(const Snapshot& snapshot);

}  // namespace grove::engine::test
