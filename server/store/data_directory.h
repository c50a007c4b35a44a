#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "absl/status/statusor.h"

// Where a data directory keeps each fleet.
namespace grove::store {

inline constexpr char kDefaultFleet[] = "default";

// For OpenSqliteStore. `name` must be a valid one.
std::filesystem::path FleetDirectory(const std::filesystem::path& data_dir,
                                     const std::string& name);

// The default fleet, then the others by name. Open the default fleet first: that locks the data
// directory, and unpacks the other fleets of a restored backup.
absl::StatusOr<std::vector<std::string>> FleetsIn(const std::filesystem::path& data_dir);

}  // namespace grove::store
