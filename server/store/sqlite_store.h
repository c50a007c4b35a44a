#pragma once

#include <filesystem>
#include <memory>

#include "absl/status/statusor.h"
#include "server/store/store.h"

namespace grove::store {

// Opens `grove.db` in `directory`, creating both if need be, and locks the directory for as long as
// the store lives. Fails with FailedPrecondition if another server has it, its state was moved
// away or the database is newer than this release, and with DataLoss if it is damaged or has lost a
// commit. A database that is refused is left as it is. One of an older format is migrated, in one
// transaction.
//
// Commit fails while a file in the directory is not as the store left it.
absl::StatusOr<std::unique_ptr<Store>> OpenSqliteStore(const std::filesystem::path& directory);

}  // namespace grove::store
