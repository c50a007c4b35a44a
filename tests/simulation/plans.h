#pragma once

#include <map>
#include <string>
#include <utility>
#include <vector>

#include "grove/v1/common.pb.h"
#include "tests/simulation/world.h"

// Random trees, and what their shape implies for each leaf.
namespace grove::simulation {

inline constexpr int kGuards = 2;
inline constexpr int kRobots = 2;

inline std::string GuardName(int guard) { return fmt::format("Guard{}", guard); }

// No two nodes bear the same leaf, in any tree.
struct Leaf {
  v1::Offer offer;
  int robot = 0;
  // It may move only while these are true.
  std::vector<int> guards;
  // It may begin only once these have succeeded in the same run.
  std::vector<std::string> after;
  // For each Parallel above it: that node's number and the branch.
  std::vector<std::pair<int, int>> branches;
  // The tree itself may run it more than once.
  bool repeats = false;
  // In a `catch_on_halt` branch, and so free to begin as its run is halted.
  bool cleans_up = false;
};

using Leaves = std::map<std::string, Leaf>;

// Returns the XML of a tree that ends once its guards hold still, and adds its leaves.
std::string MakePlan(World& world, Leaves& leaves);

// Whether the two may move at once.
bool AreParallel(const Leaf& a, const Leaf& b);

}  // namespace grove::simulation
