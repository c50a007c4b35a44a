#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "grove/engine/types.h"
#include "grove/engine/value.h"

namespace grove::engine {

// A Tree's state by name, free of node order and slot numbers, so that any later release can
// restore it. The paths and the names of counters and values are a stored format: never change one.
struct Snapshot {
  struct Node {
    std::string path;  // Program::PathOf.
    NodeStatus status = NodeStatus::kIdle;
    NodeStatus result = NodeStatus::kIdle;  // Given by Tree::Finish and not yet seen by a tick.
    PortValues outputs;                     // Of `result`.
    std::vector<std::pair<std::string, int64_t>> counters;  // Positions, counts, deadlines in ns.
    std::vector<std::pair<std::string, Value>> values;      // Such as a loop's remaining queue.
  };
  struct Entry {
    std::string scope;  // The path of the SubTree or other node that owns it; empty for the root.
    std::string key;
    std::optional<Value> value;  // Empty if it has expired.
  };

  std::vector<Node> nodes;  // Only those that differ from a new tree's.
  std::vector<Entry> entries;
  std::vector<std::pair<std::string, LeafKind>> leaf_kinds;
};

}  // namespace grove::engine
