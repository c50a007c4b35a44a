#pragma once

#include "server/fleet/base/limits.h"
#include "tests/simulation/world.h"

namespace grove::simulation {

// How one seed's server is made. Its limits are often low, so that a small fleet reaches them.
struct Settings {
  explicit Settings(World& world)
      : jumpy_percent(world.Chance(30) ? static_cast<int>(world.Pick(2, 40)) : 0),
        slow_disk_percent(world.Chance(25) ? 50 : 5),
        compares_rows(world.Chance(5)) {
    if (world.Chance(50)) limits.batch_trees = world.Chance(70) ? 1 : 2;
    if (world.Chance(20)) limits.batch_bytes = world.Pick(1, 2000);
    if (world.Chance(50)) limits.paced_bytes = world.Pick(1, 6000);
    if (world.Chance(50)) limits.watch_events = world.Pick(2, 20);
  }

  Duration WriteTime(World& world) const {
    return world.Between(Ms(0), world.lags() && world.Chance(slow_disk_percent) ? Ms(400) : Ms(8));
  }

  fleet::Limits limits;
  int jumpy_percent;  // Of the stopwatch's readings, those that end a slice.
  int slow_disk_percent;
  bool overloaded = slow_disk_percent > 5;
  bool compares_rows;  // After every event, which costs several times all the rest.
};

}  // namespace grove::simulation
