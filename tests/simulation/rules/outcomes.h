#pragma once

#include "tests/simulation/rules/rule.h"

namespace grove::simulation {

// Promise 6 for runs: an outcome stands once it is told, and a fault is not forgotten.
class OutcomeRule final : public Rule {
 public:
  using Rule::Rule;

  void OnReported(const std::string& tree, const std::string& run, v1::RunRecord::State outcome);

  void OnStartSent(const Attempt& attempt) override;
  void OnCutShort(const Attempt& attempt, const std::string& reason) override;
  void OnBooting(const std::set<std::string>& awaited) override;

 private:
  std::map<std::pair<std::string, std::string>, v1::RunRecord::State> outcomes_;
  std::vector<const Attempt*> faulted_;  // Halting each has run an `_onHalted` that faults.
};

}  // namespace grove::simulation
