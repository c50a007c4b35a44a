#pragma once

#include <cstdint>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "google/protobuf/timestamp.pb.h"
#include "server/fleet/alarms.h"
#include "server/fleet/environment.h"
#include "server/fleet/executors.h"
#include "server/fleet/feeds.h"
#include "server/fleet/ledger.h"
#include "server/fleet/pauses.h"
#include "server/fleet/stations.h"
#include "server/fleet/stats.h"
#include "server/fleet/watchers.h"

namespace grove::fleet {

// The whole state of a server. It does no I/O and reads no clock: requests and time go in, and
// commands come out through its Environment and Ledger. Not thread-safe.
//
// Its driver calls AdvanceTo before each request and at `alarms.next()`, passes requests to
// control.h, stop.h, tick.h, queries.h, execute.h, `feeds` and `watchers`, and commits each
// `ledger.TakeBatch()`.
struct Fleet {
  // `boot_id` must be random, since it makes IDs unique across restarts.
  Fleet(Environment& environment, const Limits& limits, bool durable, uint64_t boot_id);

  // Rings the alarms that are due for one slice at most, so that a crowd of them delays no halt.
  // `time` is on the service clock, which goes on from `now` after a restore.
  void AdvanceTo(Time time);
  std::string NewId();
  Duration ReadStopwatch() { return stopwatch = environment.Stopwatch(); }
  google::protobuf::Timestamp Wall(Time time) const;

  Environment& environment;
  const Limits limits;
  Time now;
  Time started;
  Duration wall_offset = {};  // From the service clock to Unix time. The driver keeps it.
  Duration stopwatch = {};    // As last read, which each tick does.
  Stats stats;

  AlarmClock alarms;
  Wait::Pool waits;
  Ledger ledger;
  Pauses pauses;
  Executors executors;
  EarlyReadings early_readings;
  Feeds feeds{*this};
  Watchers watchers{*this};
  // How many stored trees name each source.
  absl::flat_hash_map<std::string, size_t> stored_sources;
  Stations stations;

 private:
  uint64_t boot_id_;
  uint64_t ids_issued_ = 0;
};

}  // namespace grove::fleet
