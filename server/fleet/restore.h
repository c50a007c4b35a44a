#pragma once

#include "server/fleet/fleet.h"
#include "server/fleet/sources.h"
#include "server/store/store.h"

namespace grove::fleet {

// Fills a new fleet from the store, and sets `fleet.now` to where the service clock stopped.
// `unix_time` is the time now. After an error, the fleet must not be used.
absl::Status RestoreFleet(Fleet& fleet, store::Store& store, SourceCache& sources,
                          Duration unix_time);

}  // namespace grove::fleet
