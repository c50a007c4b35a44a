#include "tests/simulation/rules/pauses.h"

#include <algorithm>

namespace grove::simulation {

PauseRule::Pause& PauseRule::Impose(const std::string& hold_id, const Target& target) {
  if (const std::vector<Pause*> known = InForce(hold_id, target); !known.empty()) return *known[0];
  return pauses_.emplace_back(Pause{hold_id, target, fmt::format("[{}]", pauses_.size())});
}

std::vector<PauseRule::Pause*> PauseRule::InForce(const std::string& hold_id,
                                                  const Target& target) {
  std::vector<Pause*> found;
  for (Pause& pause : pauses_) {
    if (pause.life == Pause::Life::kInForce && pause.hold_id == hold_id &&
        (target == Target() || target == pause.target)) {
      found.push_back(&pause);
    }
  }
  return found;
}

std::vector<PauseRule::Pause*> PauseRule::OnLoaded(const std::string& tree_id) {
  std::vector<Pause*> matching;
  for (Pause& pause : pauses_) {
    if (pause.life != Pause::Life::kInForce) continue;
    if (!pause.target.Matches(tree_id, facts_.trees[tree_id].site)) continue;
    pause.covered.insert(tree_id);
    matching.push_back(&pause);
  }
  return matching;
}

bool PauseRule::IsPaused(const std::string& tree_id) const {
  return std::ranges::any_of(pauses_, [&](const Pause& pause) {
    return pause.life == Pause::Life::kInForce && pause.covered.contains(tree_id);
  });
}

bool PauseRule::WasHaltedByLostPause(const Attempt& attempt) const {
  if (!attempt.halt_heard) return false;
  bool any = false;
  for (const Pause& pause : pauses_) {
    if (attempt.halt_heard->find(pause.reason) == std::string::npos) continue;
    if (pause.life != Pause::Life::kLostInCrash) return false;
    any = true;
  }
  return any;
}

void PauseRule::OnStartSent(const Attempt& attempt) {
  if (IsPaused(attempt.tree)) facts_.Broken(6, attempt.id, "a Start left under a Pause");
  const auto resumed = facts_.attempts.find(attempt.resumes);
  if (resumed == facts_.attempts.end()) return;
  // Only the process that heard the Halt can tell the server of it.
  if (WasHaltedByLostPause(resumed->second) && !facts_.dead.contains(resumed->second.process)) {
    facts_.Broken(6, attempt.id, "a crash undid a Pause, and the action that it halted went on");
  }
}

void PauseRule::OnBooted(const fleet::Fleet& fleet) {
  using enum Pause::Life;
  const v1::ListHoldsResponse listed = fleet.ListHolds({}).value();
  for (Pause& pause : pauses_) {
    const bool kept = std::ranges::count(listed.holds(), pause.reason, &v1::Hold::reason) > 0;
    if (kept && pause.life == kLiftedForGood) {
      facts_.Broken(6, pause.reason, "an acknowledged Resume was lost");
    }
    if (!kept && pause.life == kInForce && pause.acknowledged) {
      facts_.Broken(6, pause.reason, "an acknowledged Pause was lost");
    }
    if (!kept && pause.life == kInForce) pause.life = kLostInCrash;
    if (!kept) continue;
    pause.life = kInForce;
    pause.acknowledged = true;
    for (const auto& [id, tree] : facts_.trees) {
      if (pause.target.Matches(id, tree.site)) pause.covered_for_sure.insert(id);
    }
    pause.covered = pause.covered_for_sure;
  }
}

bool PauseRule::IsOverdue(const Attempt& attempt) const {
  const auto since = paused_since_.find(attempt.tree);
  return since != paused_since_.end() &&
         since->second + facts_.safe_leases.at(attempt.process) + Duration(1000) <
             facts_.world.now();
}

void PauseRule::OnBegan(const Attempt& attempt) {
  if (IsOverdue(attempt)) facts_.Broken(4, attempt.id, "an action began long after a Pause");
}

void PauseRule::AfterAnyEvent() {
  for (const Attempt* attempt : facts_.moving) {
    if (!attempt->told_to_stop && attempt->is_long() && IsOverdue(*attempt)) {
      facts_.Broken(4, attempt->id, "an action escaped a Pause for more than 0.9 of its lease");
    }
  }
}

void PauseRule::AfterServerEvent(const fleet::Fleet& fleet) {
  for (const auto& entry : facts_.trees) {
    if (!IsPaused(entry.first)) {
      paused_since_.erase(entry.first);
    } else if (!IsMidWork(fleet)) {
      paused_since_.try_emplace(entry.first, facts_.world.now());
    }
  }
  for (const Attempt* attempt : facts_.moving) {
    if (attempt->halt_decided_in_boot != facts_.boot && IsPaused(attempt->tree) &&
        !IsMidWork(fleet)) {
      facts_.Broken(6, attempt->id, "no Halt left for an action under a Pause");
    }
  }
}

}  // namespace grove::simulation
