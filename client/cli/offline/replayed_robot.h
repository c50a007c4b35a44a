#pragma once

#include <memory>

#include "client/cli/offline/simulated_robot.h"

namespace grove::cli {

// Gives `tree` what a server gave it, operation by operation. If it is an `other_tree` than the one
// that was recorded, it gets the same values at the same times, and each leaf's results in order.
std::unique_ptr<SimulatedRobot> MakeReplayedRobot(const Scenario& scenario,
                                                  std::shared_ptr<const engine::Program> program,
                                                  engine::Tree& tree, bool other_tree);

}  // namespace grove::cli
