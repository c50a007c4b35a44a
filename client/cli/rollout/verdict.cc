#include "client/cli/rollout/verdict.h"

#include <algorithm>
#include <cmath>

namespace grove::cli::rollout {

void CountOutcome(const v1::RunRecord& run, Tally& tally) {
  const bool bad = run.state() == v1::RunRecord::FAILED || run.state() == v1::RunRecord::FAULTED;
  if (bad || run.state() == v1::RunRecord::SUCCEEDED || run.state() == v1::RunRecord::SKIPPED) {
    tally.Add(bad);
  }
}

bool FailsMore(const Tally& fresh, const Tally& old, int enough, double tolerance) {
  constexpr double kDeviations = 2;
  const double runs = std::max(fresh.all, enough);
  const double usual = old.share();
  // The standard error of the difference, were the two revisions alike.
  const double error = std::sqrt(usual * (1 - usual) * (1 / runs + 1.0 / std::max(old.all, 1)));
  return fresh.bad / runs > usual + tolerance + kDeviations * error;
}

const v1::WaitingFor* SuspectHold(const v1::Tree& tree) {
  const v1::WaitingFor* suspect = nullptr;
  for (const v1::WaitingFor& wait : tree.waiting_for()) {
    switch (wait.kind()) {
      case v1::WaitingFor::PAUSE:
      case v1::WaitingFor::LOST_EXECUTOR:
      case v1::WaitingFor::STORAGE:
        return nullptr;
      case v1::WaitingFor::MISSING_VALUE:
      case v1::WaitingFor::EXPIRED_VALUE:
      case v1::WaitingFor::NO_EXECUTOR:
      case v1::WaitingFor::NO_ANSWER:
        suspect = &wait;
        break;
      default:
        if (!wait.cycle().empty()) suspect = &wait;
    }
  }
  return suspect;
}

}  // namespace grove::cli::rollout
