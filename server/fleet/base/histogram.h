#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

#include "server/fleet/base/types.h"

namespace grove::fleet {

// `kUpperBounds` has each bucket's, in seconds. One more bucket takes the rest.
template <const auto& kUpperBounds>
struct HistogramOver {
  static constexpr const auto& kBounds = kUpperBounds;

  void Add(Duration sample) {
    const double seconds = std::chrono::duration<double>(sample).count();
    ++counts[std::ranges::lower_bound(kBounds, seconds) - kBounds.begin()];
    sum_seconds += seconds;
  }

  std::array<uint64_t, kBounds.size() + 1> counts = {};  // Not cumulative.
  double sum_seconds = 0;
};

inline constexpr std::array kServerBounds = {1e-6, 1e-5,  1e-4, 2.5e-4, 5e-4, 1e-3, 2.5e-3, 5e-3,
                                             0.01, 0.025, 0.05, 0.1,    0.25, 1.0,  2.5,    10.0};
inline constexpr std::array kRobotBounds = {0.01, 0.1,  0.5,   1.0,   2.5,   5.0,    10.0,
                                            30.0, 60.0, 120.0, 300.0, 600.0, 1800.0, 3600.0};

// For the server's own work, and for what robots do.
using Histogram = HistogramOver<kServerBounds>;
using LongHistogram = HistogramOver<kRobotBounds>;

}  // namespace grove::fleet
