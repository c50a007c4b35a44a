#pragma once

#include <cstdint>
#include <vector>

#include "grove/engine/types.h"

namespace grove::engine {

// Where a Tree's ticks stop before they begin a node, and where one has.
//
// A guard that is only read again does not count as beginning. So a tree that has stopped still
// reads the guards on the way to its place, and one that fails halts what it guards.
struct Debugging {
  enum class Mode : uint8_t {
    kFree,      // Stops at a breakpoint.
    kStepping,  // And before any leaf.
    kStopped,   // And before any node.
  };

  bool operator==(const Debugging&) const = default;
  bool can_stop() const { return mode != Mode::kFree || !breakpoints.empty(); }

  std::vector<NodeId> breakpoints;  // Sorted.
  Mode mode = Mode::kFree;
  // Where the last tick was cut short. With kStopped, the node that it has stopped before.
  NodeId place = kNoNode;
  bool admitted = false;  // Whether that node may begin, whatever else this says.
  uint64_t stops = 0;
};

}  // namespace grove::engine
