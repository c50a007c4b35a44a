#pragma once

#include <filesystem>
#include <string>

#include "server/store/database.h"
#include "server/store/files.h"

// A backup is the default fleet's database, and holds those of the named fleets in a table. So
// whatever copies or restores that one file has them all.
namespace grove::store {

absl::Status PackFleet(Database& backup, const std::string& name,
                       const std::filesystem::path& database);

// Gives each fleet that is packed in `database` its directory, and drops the table. It finishes
// what a crash has cut short. Fails if the data directory has named fleets of its own as well.
absl::Status UnpackFleets(Database& database, const DataFiles& files);

}  // namespace grove::store
