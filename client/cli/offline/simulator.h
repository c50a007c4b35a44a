#pragma once

#include <functional>
#include <string>

#include "client/cli/offline/scenario.h"

namespace grove::cli {

// Runs a case on a virtual clock, and returns its trace as `grove sim --json` prints it.
// `between_steps` may replace the tree.
Json Simulate(
    const Scenario& scenario,
    const std::function<void(engine::Tree&, const engine::Compilation&)>& between_steps = {});

// How a trace first departs from what its case expects; empty if it does not.
std::string FindMismatch(const Scenario& scenario, const Json& trace);

}  // namespace grove::cli
