#pragma once

#include <chrono>
#include <memory>
#include <string>

#include "server/store/postgres/connection.h"
#include "server/store/store.h"

namespace grove::store::postgres {

// Postgres::OpenFleet.
std::unique_ptr<Store> NewFleetStore(std::shared_ptr<Pool> pool, const std::string& name,
                                     uint64_t epoch, std::chrono::milliseconds patience);

}  // namespace grove::store::postgres
