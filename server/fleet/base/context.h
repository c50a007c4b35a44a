#pragma once

#include <functional>
#include <string>
#include <vector>

#include "google/protobuf/timestamp.pb.h"
#include "server/fleet/base/alarms.h"
#include "server/fleet/base/environment.h"
#include "server/fleet/base/limits.h"
#include "server/fleet/base/stats.h"
#include "server/fleet/base/waits.h"

namespace grove::fleet {

// Time, IDs, limits and the way out: what every layer needs, and nothing about any tree.
class Context {
 public:
  // `boot_id` must be random, since it makes IDs unique across restarts.
  Context(Environment& environment, const Limits& limits, uint64_t boot_id)
      : environment(environment), limits(limits), boot_id_(boot_id) {}

  std::string NewId();
  google::protobuf::Timestamp Wall(Time time) const;
  // The same for a time that was stored, so that a restart does not change it.
  google::protobuf::Timestamp WallOfPast(Time time) const;
  Duration ReadStopwatch() { return stopwatch = environment.Stopwatch(); }

  // Calls `step` until it returns false, for one slice now and one on each later turn.
  void InSlices(std::function<bool()> step);

  // An earlier server's time on the service clock.
  struct Era {
    Time end;
    Duration wall_offset = {};
  };

  Environment& environment;
  const Limits limits;
  Time now;  // On the service clock, which stands still while no server runs.
  Time started;
  Duration downtime = {};     // For how long it stood still before `started`.
  Duration wall_offset = {};  // From the service clock to Unix time.
  Duration stopwatch = {};    // As last read.
  std::vector<Era> eras;      // The last few, oldest first.
  Stats stats;
  AlarmClock alarms;
  Waits waits{alarms};

 private:
  const uint64_t boot_id_;
  uint64_t ids_issued_ = 0;
};

}  // namespace grove::fleet
