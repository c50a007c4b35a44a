#pragma once

#include <map>
#include <memory>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "server/fleet/station/stations.h"
#include "server/fleet/values/early_readings.h"

namespace grove::fleet {

// An open Feed call that has had its first message.
struct Feed {
  std::shared_ptr<const Writer> writer;
  std::string process;  // Empty if it does not say.
  uint64_t attempt = 0;
};

// What the handlers of the API work on. Nothing beneath them knows of it.
struct State {
  State(Environment& environment, const Limits& limits, bool durable, uint64_t boot_id,
        const std::function<void(State&, const Executor&)>& on_lease_end)
      : context(environment, limits, boot_id),
        commons(
            context, durable,
            [this, on_lease_end](const Executor& executor) { on_lease_end(*this, executor); },
            [this](const std::string& tree_id) {
              if (Station* station = stations.Find(tree_id)) Station::Edit(*station).Show();
            }),
        sources(environment) {}

  Context context;
  Commons commons;
  mutable SourceCache sources;
  EarlyReadings early_readings;
  absl::flat_hash_map<StreamId, Feed> feeds;
  absl::flat_hash_map<std::string, StreamId> feed_by_process;
  Stations stations{commons};
};

}  // namespace grove::fleet
