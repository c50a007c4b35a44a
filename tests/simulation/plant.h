#pragma once

namespace grove::simulation {

// A defect that is built into the servers on purpose, to see that the oracle finds it.
enum class Plant {
  kNone,
  kNoFence,              // The database takes a commit of any epoch.
  kNoLapse,              // An owner goes on past its lease, until it hears of another.
  kEarlyEviction,        // Servers take each other's leases to be half as long.
  kHiddenFallingEpochs,  // Epochs fall from owner to owner, and no Welcome tells the robots.
  kLossGoesUnheeded,     // A tenure's `went_back` is ignored.
};

}  // namespace grove::simulation
