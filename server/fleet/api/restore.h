#pragma once

#include "server/fleet/api/state.h"
#include "server/store/store.h"

namespace grove::fleet::api {

// See Fleet::Restore.
absl::Status Restore(State& state, store::Store& store, Duration unix_time);

}  // namespace grove::fleet::api
