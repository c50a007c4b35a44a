#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

#include "grove/v1/state.pb.h"
#include "server/fleet/base/types.h"

namespace grove::fleet {

struct Histogram {
  // Each bucket's upper bound in seconds. One more bucket takes the rest.
  static constexpr std::array kBounds = {1e-6, 1e-5,  1e-4, 2.5e-4, 5e-4, 1e-3, 2.5e-3, 5e-3,
                                         0.01, 0.025, 0.05, 0.1,    0.25, 1.0,  2.5,    10.0};

  void Add(Duration sample) {
    const double seconds = std::chrono::duration<double>(sample).count();
    ++counts[std::ranges::lower_bound(kBounds, seconds) - kBounds.begin()];
    sum_seconds += seconds;
  }

  std::array<uint64_t, kBounds.size() + 1> counts = {};  // Not cumulative.
  double sum_seconds = 0;
};

// Kept up to date as things happen, so that reading them costs the same for any fleet.
struct Stats {
  std::array<int64_t, v1::Tree::State_ARRAYSIZE> trees_by_state = {};
  // How many tree IDs wait for each kind of thing.
  std::array<int64_t, v1::WaitingFor::Kind_ARRAYSIZE> trees_by_wait = {};
  std::array<uint64_t, v1::Event::Kind_ARRAYSIZE> events_by_kind = {};
  int64_t trees_with_timers = 0;
  uint64_t leases_lost = 0;
  // Work that must not grow with the number of Pauses or watchers.
  uint64_t selectors_compared = 0;
  uint64_t watch_events_queued = 0;

  Histogram tick;  // Time in the engine, without the waits for answers.
  Histogram halt_confirmation;
  Histogram commit;
};

}  // namespace grove::fleet
