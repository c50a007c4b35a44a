#pragma once

#include <filesystem>
#include <memory>

#include "absl/status/statusor.h"
#include "server/store/store.h"

namespace grove::store {

// Opens `grove.db` in `directory`, creating both if need be, and locks the directory for as long as
// the store lives. Fails with FailedPrecondition if another server has it or the database is newer
// than this release, and with DataLoss if it is damaged. One of an older format is migrated in one
// transaction once it has passed its checks. Nothing else is written before the first Commit.
absl::StatusOr<std::unique_ptr<Store>> OpenSqliteStore(const std::filesystem::path& directory);

}  // namespace grove::store
