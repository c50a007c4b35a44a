#pragma once

#include "grove/v1/state.pb.h"

// Whether one revision does worse than another.
namespace grove::cli::rollout {

// Of runs that have finished, or of trees.
struct Tally {
  int bad = 0;
  int all = 0;

  void Add(bool is_bad) {
    bad += is_bad ? 1 : 0;
    ++all;
  }
  double share() const { return all == 0 ? 0 : static_cast<double>(bad) / all; }
};

// Counts a run that the tree itself ended. One that was halted says nothing of its revision.
void CountOutcome(const v1::RunRecord& run, Tally& tally);

// Whether the share of `fresh` that failed is above that of `old` by more than `tolerance`, and by
// more than chance explains. With fewer than `enough` runs, the rest are taken to succeed.
bool FailsMore(const Tally& fresh, const Tally& old, int enough, double tolerance);

// What holds the tree, if its revision may be the cause: a value or a leaf that no one provides, or
// a deadlock. Null under a Pause, or if its robot is lost.
const v1::WaitingFor* SuspectHold(const v1::Tree& tree);

}  // namespace grove::cli::rollout
