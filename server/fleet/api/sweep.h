#pragma once

#include <functional>
#include <string>
#include <vector>

#include "server/fleet/api/state.h"

namespace grove::fleet::api {

std::shared_ptr<const std::vector<std::string>> IdsOf(const std::vector<Station*>& stations);

// Edits many stations a slice at a time, so that no other tree's halt waits for them all. Those
// with executions go first. `edit` gets each that still exists, with its index in `tree_ids`, and
// `done` the ticket of all their changes.
void EditInSlices(State& state, std::shared_ptr<const std::vector<std::string>> tree_ids,
                  std::function<void(size_t, const Station&, Station::Edit&)> edit,
                  std::function<void(Ticket)> done);

}  // namespace grove::fleet::api
