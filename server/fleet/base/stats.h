#pragma once

#include <array>
#include <cstdint>

#include "grove/v1/state.pb.h"
#include "server/fleet/base/outcomes.h"

namespace grove::fleet {

// Kept up to date as things happen, so that reading them costs the same for any fleet.
struct Stats {
  std::array<int64_t, v1::Tree::State_ARRAYSIZE> trees_by_state = {};
  // How many tree IDs wait for each kind of thing.
  std::array<int64_t, v1::WaitingFor::Kind_ARRAYSIZE> trees_by_wait = {};
  std::array<uint64_t, v1::Event::Kind_ARRAYSIZE> events_by_kind = {};
  int64_t trees_with_timers = 0;
  uint64_t leases_lost = 0;
  uint64_t history_dropped = 0;
  // Work that must not grow with the number of Pauses or watchers.
  uint64_t selectors_compared = 0;
  uint64_t watch_events_queued = 0;

  Histogram tick;  // Time in the engine, without the waits for answers.
  Histogram halt_confirmation;
  Histogram commit;
  Outcomes outcomes;
};

}  // namespace grove::fleet
