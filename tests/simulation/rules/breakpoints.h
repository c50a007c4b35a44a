#pragma once

#include "tests/simulation/rules/rule.h"

namespace grove::simulation {

// No leaf passes its breakpoint. A tree that has stopped is held and its robot is still, until
// Continue, Halt or an unload, whatever becomes of its server.
class BreakpointRule final : public Rule {
 public:
  using Rule::Rule;

  // A request that may lift this tree's stop is about to be taken.
  void OnLifting(const fleet::Fleet& fleet, const std::string& tree_id);

  void OnStartSent(const Attempt& attempt) override;
  void OnBooted(const fleet::Fleet& fleet) override;
  void AfterServerEvent(const fleet::Fleet& fleet) override;

 private:
  enum class Stop { kNone, kShown, kStored };

  struct Debugged {
    Stop stop = Stop::kNone;  // That nothing has asked to lift.
    bool lifting = false;     // Until the server's slices are done.
    // The nodes with a breakpoint, and the run that may have been past each when it was set.
    std::map<std::string, std::string> armed;
    std::set<std::pair<std::string, std::string>> stopped_before;  // Runs and nodes.
  };

  void Look(const fleet::Fleet& fleet, const std::string& tree_id);
  void CheckStill(const v1::Tree& tree);

  std::map<std::string, Debugged> trees_;
};

}  // namespace grove::simulation
