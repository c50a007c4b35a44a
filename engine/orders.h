#pragma once

#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "grove/engine/tree.h"

// What makes a run an order: what goes in, what comes out, and why it failed.
namespace grove::engine {

// InvalidArgument for a key that the tree does not have, with the nearest that it has, or if an
// input port of the main tree that has no default is left out.
absl::Status CheckInputs(const Program& program, const PortValues& inputs);

// The main tree's output ports that have a value.
PortValues Outputs(const Tree& tree);

// What a Host notes during a run, beyond what the tree shows, for TraceCauses.
struct Trail {
  // Pass on each Host::Drop.
  void NoteDrop(NodeId node, DropCause cause);
  // Whether that was the last result of `node` in this run.
  bool Failed(const Tree& tree, NodeId node) const;

  // The latest few Timeouts that expired, each with a leaf that it halted.
  std::vector<std::pair<NodeId, NodeId>> cut_off;
  // Nodes that had failed before the tree was restored, which it does not show. Sorted.
  std::vector<NodeId> failed_earlier;
};

struct Cause {
  NodeId node = kNoNode;
  std::string message;  // Empty for a leaf that simply failed: its executor knows why.
};

// Of a tree whose last tick gave FAILURE or faulted: from the leaf that first went wrong up to the
// root. An action is blamed before a condition, which a Fallback may have merely looked at.
std::vector<Cause> TraceCauses(const Tree& tree, const Trail& trail);

}  // namespace grove::engine
