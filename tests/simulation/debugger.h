#pragma once

#include <string>
#include <vector>

#include "tests/simulation/line.h"

namespace grove::simulation {

// A tree's author. During the storm it sets breakpoints, steps and continues. Then it clears up.
class Debugger {
 public:
  Debugger(World& world, Service& server, Desk& desk, std::vector<std::string> tree_ids);

  // Whether it has seen, after the storm, that no breakpoint or stop is left.
  bool done() const { return done_; }

 private:
  void Poll();
  void Meddle();
  void Attend(const v1::Debugging& tree);

  World& world_;
  Line line_;
  const std::vector<std::string> tree_ids_;
  bool done_ = !world_.with_breakpoints;
};

}  // namespace grove::simulation
