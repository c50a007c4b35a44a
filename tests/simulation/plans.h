#pragma once

#include <array>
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
inline constexpr std::array kResources = {"lift", "door"};
// What the fault says that a plan may be made to meet.
inline constexpr const char* kPlannedFault = "division by zero";

inline std::string GuardName(int guard) { return fmt::format("Guard{}", guard); }

// A `catch_on_halt` branch.
struct Catcher {
  std::string leaf;
  // The guards and Timeouts above its TryCatch, by the name that a Halt's reason begins with.
  std::vector<std::string> halted_by;
};

// A <Reserve>.
struct Reservation {
  std::string resource;
  bool keep = false;
};

// No two nodes of any plans bear the same leaf. Each is named as its leaf is.
struct Leaf {
  v1::Offer offer;
  int robot = 0;
  // It may move only while these are true, unless it is sent as a clean-up.
  std::vector<int> guards;
  // It may begin only once these have succeeded in the same run.
  std::vector<std::string> after;
  // For each Parallel above it: that node's number and the branch.
  std::vector<std::pair<int, int>> branches;
  // How often the tree itself may come to it in one run.
  size_t visits = 1;
  // How many nodes above it begin again each time that a guard comes back.
  int restarters = 0;
  // The names of the guards and Timeouts above it.
  std::vector<std::string> halted_by;
  // Those of the Timeouts whose expiry faults the run.
  std::vector<std::string> faulted_by;
  // Of each TryCatch that has it in its try part.
  std::vector<Catcher> catchers;
  // Those above it.
  std::vector<Reservation> reservations;
  // The resource that its success takes the robot out of, as the last step of a <Reserve>.
  std::string exits;
};

using Leaves = std::map<std::string, Leaf>;

// Returns the XML of a tree that ends once its guards hold still, and adds its leaves.
std::string MakePlan(World& world, Leaves& leaves);

// Whether the two may move at once.
bool AreParallel(const Leaf& a, const Leaf& b);

}  // namespace grove::simulation
