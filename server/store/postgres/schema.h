#pragma once

#include <cstdint>

#include "server/store/postgres/connection.h"

namespace grove::store::postgres {

// The version in tables.sql.
inline constexpr uint64_t kSchemaVersion = 1;

// Makes the schema unless it exists, and checks that the role may use it. Any number of servers may
// do so at once.
absl::Status EnsureSchema(Connection& connection, const Deadline& deadline);
// FailedPrecondition if it is newer than this release, or its state has been moved away.
absl::Status CheckSchema(Connection& connection, const Deadline& deadline);

}  // namespace grove::store::postgres
