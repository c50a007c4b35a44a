#pragma once

#include <array>
#include <map>
#include <string>

#include "grove/v1/state.pb.h"
#include "server/fleet/base/histogram.h"

namespace grove::fleet {

// How runs and actions have ended, under a bounded number of names.
struct Outcomes {
  static constexpr size_t kRevisions = 32;
  static constexpr size_t kLeaves = 256;
  static constexpr const char* kOtherLeaves = "(other)";

  struct OfRevision {
    std::array<uint64_t, v1::RunRecord::State_ARRAYSIZE> runs_by_state = {};
    LongHistogram duration;
    uint64_t last_run = 0;
  };
  struct OfLeaf {
    uint64_t failures = 0;
    LongHistogram duration;
  };

  // A run that has ended. A new revision takes the place of the one that has been idle longest.
  void AddRun(const v1::RunRecord& run);
  // An ACTION_FINISHED event.
  void AddAction(const v1::Event& event);

  std::map<std::string, OfRevision> by_revision;
  std::map<std::string, OfLeaf> by_leaf;
  uint64_t runs = 0;
};

}  // namespace grove::fleet
