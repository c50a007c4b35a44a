#pragma once

#include <string>
#include <vector>

#include "tests/simulation/line.h"

namespace grove::simulation {

inline constexpr std::array kSites = {"north", "south"};

// The operator of the whole fleet, who stops trees by ID, by label and all at once.
class Supervisor {
 public:
  Supervisor(World& world, Service& server, Desk& desk, std::vector<std::string> tree_ids);

  void Pause();
  void Halt();
  // What a server does to a fleet whose database has lost commits.
  void PauseAllNow(fleet::Fleet& fleet);
  // Whether it has seen, after the storm, that no Pause is left.
  bool done() const { return done_; }

 private:
  template <typename Request>
  Request Aimed();
  void Poll();

  World& world_;
  Line line_;
  const std::vector<std::string> tree_ids_;
  bool done_ = false;
  Timer timer_{world_, [this] { Poll(); }};
};

}  // namespace grove::simulation
