#pragma once

#include <cstdint>
#include <functional>
#include <set>
#include <string>

#include "server/store/store.h"
#include "tests/simulation/sdk.h"

namespace grove::simulation {

struct Verdict {
  std::string failure;  // Empty if every promise held and every mission ended.
  uint64_t events = 0;
  uint64_t actions = 0;
  uint64_t crashes = 0;

  bool operator==(const Verdict&) const = default;
};

// Is given the disk as a simulation leaves it, and the XML of every tree that it may have loaded.
using Aftermath = std::function<void(store::Store& disk, const std::set<std::string>& plans)>;

// Runs a small random fleet through a storm of faults and then a calm. With `trace`, prints all
// that happens.
Verdict Simulate(uint64_t seed, bool trace, Sdk& sdk = CppSdk(), const Aftermath& aftermath = {});

}  // namespace grove::simulation
