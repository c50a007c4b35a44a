#include "tests/simulation/rules/stops.h"

#include <algorithm>

namespace grove::simulation {

void StopRule::OnStartSent(const Attempt& attempt) {
  TreeFacts& tree = facts_.trees[attempt.tree];
  if (tree.closed_runs.contains(attempt.run)) {
    facts_.Broken(2, attempt.id, "a Start left for a run that was confirmed over, or overtaken");
  }
  for (const Attempt* other : tree.attempts) {
    if (!attempt.cleans_up && other->run != attempt.run) tree.closed_runs.insert(other->run);
    if (other == &attempt || other->stage != Attempt::Stage::kMoving) continue;
    // A Welcome's halts overtake the Starts that were let through before them.
    const bool overtaken = other->halt_came_after.contains(attempt.id);
    if ((other->halt_decided_in_boot == facts_.boot && !overtaken) || other->halt_heard) {
      facts_.Broken(2, attempt.id, "a Start left while a halted action still moved");
    }
    if (other->cleans_up) facts_.Broken(2, attempt.id, "a Start left while a clean-up ran");
  }
}

void StopRule::OnBegan(const Attempt& attempt) {
  if (attempt.reported_still) {
    facts_.Broken(2, attempt.id, "an action began after its halt was reported as confirmed");
  }
  for (const Attempt* other : facts_.moving) {
    if (other == &attempt || other->tree != attempt.tree) continue;
    if (other->run != attempt.run || !AreParallel(*other->leaf, *attempt.leaf)) {
      facts_.Broken(2, attempt.id, "two actions that exclude each other moved at once");
    }
  }
}

void StopRule::AfterServerEvent(const fleet::Fleet& fleet) {
  for (const auto& entry : facts_.trees) {
    const TreeFacts& tree = entry.second;
    if (tree.loaded || IsMidWork(fleet)) continue;
    if (tree.debts.empty() && std::ranges::count(facts_.moving, entry.first, &Attempt::tree) == 0) {
      continue;
    }
    const absl::StatusOr<v1::Tree> listed = LookAt(fleet, entry.first);
    if (!listed.ok() || !listed->unloaded() || listed->state() != v1::Tree::HELD ||
        SiteOf(*listed) != tree.site) {
      facts_.Broken(2, entry.first, "an unloaded tree that owes a stop is not listed as it was");
    }
  }
}

}  // namespace grove::simulation
