#pragma once

#include <cstdint>
#include <functional>
#include <set>
#include <string>

#include "server/store/store.h"
#include "tests/simulation/sdk.h"
#include "tests/simulation/world.h"

namespace grove::simulation {

struct Verdict {
  std::string failure;  // Empty if every promise held and every mission ended.
  uint64_t events = 0;
  uint64_t actions = 0;
  uint64_t crashes = 0;    // And all else that drops a fleet with no time to store it.
  uint64_t handovers = 0;  // Planned ones.

  bool operator==(const Verdict&) const = default;
};

// Is given the disk as a simulation leaves it, and the XML of every tree that it may have loaded.
using Aftermath = std::function<void(store::Store& disk, const std::set<std::string>& plans)>;

struct Choices {
  Sdk& sdk = CppSdk();
  bool trace = false;  // Prints all that happens.
  Plant plant = Plant::kNone;
  Aftermath aftermath;
};

// Runs a small random fleet through a storm of faults and then a calm: on one server, or on three
// if HasThreeServers(seed).
Verdict Simulate(uint64_t seed, const Choices& choices = {});

}  // namespace grove::simulation
