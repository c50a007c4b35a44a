#pragma once

#include <memory>

#include "server/store/store.h"

namespace grove::store {

// A store that keeps the history in memory, and forgets every other row.
std::unique_ptr<Store> NewMemoryHistory();

}  // namespace grove::store
