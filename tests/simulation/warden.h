#pragma once

#include <functional>

#include "tests/simulation/line.h"

namespace grove::simulation {

// The operator of the shared resources. It changes capacities, releases what is kept, breaks
// cycles, and settles decisions by selector.
class Warden {
 public:
  // `trees_are_gone` says whether every tree has been unloaded for good.
  Warden(World& world, Service& server, Desk& desk, std::function<bool()> trees_are_gone);

  // Whether it has then seen that no resource is left.
  bool done() const { return done_; }

 private:
  void Poll();
  void SetCapacity(const std::string& resource, int64_t capacity);
  void Attend(const fleet::Fleet& fleet, const v1::Resource& resource);
  void BreakCycle(const v1::Tree& tree);
  void ResolveAll();

  World& world_;
  Line line_;
  const std::function<bool()> trees_are_gone_;
  bool done_ = !world_.with_orders;
};

}  // namespace grove::simulation
