#pragma once

#include <chrono>
#include <memory>

#include "server/store/postgres/rows.h"

namespace grove::store::postgres {

// It has a connection only while it reads.
std::unique_ptr<HistoryReader> NewHistoryReader(std::shared_ptr<Pool> pool,
                                                std::shared_ptr<const Expectation> expectation,
                                                std::chrono::milliseconds patience);

}  // namespace grove::store::postgres
