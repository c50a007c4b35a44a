#pragma once

#include "tests/simulation/rules/rule.h"

namespace grove::simulation {

// A clean-up that is called for runs before anything else does, or is given up out loud. It keeps
// TreeFacts::debts, for the halts whose reach the plan makes plain.
class CleanUpRule final : public Rule {
 public:
  using Rule::Rule;

  // A Halt, an unload or a `replace` is about to end the run that `tree` shows.
  void OnEndingRun(const v1::Tree& tree);
  // The tree ID has a new tree, which has used no leaf.
  void OnLoaded(const std::string& tree_id) { used_.erase(tree_id); }

  void OnStartSent(const Attempt& attempt) override;
  void OnCutShort(const Attempt& attempt, const std::string& reason) override;
  void OnLogged(const v1::Event& event) override;
  void OnBooting(const std::set<std::string>& awaited) override;
  void AfterServerEvent(const fleet::Fleet& fleet) override;
  void AfterAnyEvent() override;

 private:
  void Owe(const Attempt& halted, const Catcher& catcher);

  std::map<std::string, std::set<std::string>> used_;  // By tree.
  // The trees and leaves that this server event has warned of.
  std::set<std::pair<std::string, std::string>> given_up_;
  uint64_t debts_before_event_ = 0;
};

}  // namespace grove::simulation
