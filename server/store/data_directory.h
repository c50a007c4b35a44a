#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "server/store/files.h"

// Where a data directory keeps each fleet.
namespace grove::store {

inline constexpr char kDefaultFleet[] = "default";

// 1 to 63 of a-z, 0-9, - and _, the first a letter or digit.
bool IsFleetName(const std::string& name);

// For OpenSqliteStore. `name` must be a valid one.
std::filesystem::path FleetDirectory(const std::filesystem::path& data_dir,
                                     const std::string& name);

// The default fleet, then the others by name. Open the default fleet first: that locks the data
// directory, and unpacks the other fleets of a restored backup.
absl::StatusOr<std::vector<std::string>> FleetsIn(const std::filesystem::path& data_dir);

// FailedPrecondition if its state has been moved to PostgreSQL, or a move was cut short.
absl::Status CheckNotMoved(const DataFiles& files);

}  // namespace grove::store
