#include "tests/simulation/rules/outcomes.h"

#include <algorithm>

namespace grove::simulation {

void OutcomeRule::OnReported(const std::string& tree, const std::string& run,
                             v1::RunRecord::State outcome) {
  if (outcomes_.try_emplace({tree, run}, outcome).first->second != outcome) {
    facts_.Broken(6, run, "a run's outcome changed after it was reported");
  }
  if (outcome == v1::RunRecord::FAULTED || outcome == v1::RunRecord::HALTED) return;
  for (const Attempt* attempt : faulted_) {
    if (attempt->tree == tree && attempt->run == run) {
      facts_.Broken(6, attempt->id, "a run went on past a fault in _onHalted");
    }
  }
}

void OutcomeRule::OnStartSent(const Attempt& attempt) {
  if (!attempt.cleans_up && outcomes_.contains({attempt.tree, attempt.run})) {
    facts_.Broken(6, attempt.id, "a Start left for a run that was reported over");
  }
}

void OutcomeRule::OnCutShort(const Attempt& attempt, const std::string& reason) {
  if (IsCausedBy(reason, attempt.leaf->faulted_by)) faulted_.push_back(&attempt);
}

void OutcomeRule::OnBooting(const std::set<std::string>& awaited) {
  std::erase_if(faulted_, [&](const Attempt* attempt) { return awaited.contains(attempt->id); });
}

}  // namespace grove::simulation
