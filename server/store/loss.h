#pragma once

#include "server/store/database.h"
#include "server/store/files.h"
#include "server/store/receipt.h"

// Tells a data directory that has lost commits from one that a crash left. Each error is DataLoss,
// and says what was lost and how to accept that.
namespace grove::store {

// For a directory that no server is using. It must come before SQLite opens the database, which
// would take an empty file for a new one and delete its log.
absl::Status CheckFilesForLoss(const DataFiles& files, const Receipt& receipt);

// `receipt` must have been read before `database` was opened.
absl::Status CheckDatabaseForLoss(const DataFiles& files, const Receipt& receipt,
                                  Database& database);

}  // namespace grove::store
