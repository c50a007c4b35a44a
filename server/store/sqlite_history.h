#pragma once

#include <filesystem>
#include <memory>

#include "server/store/database.h"
#include "server/store/history_rows.h"

// The tables `history` and `history_tags`.
namespace grove::store {

// They must not outlive `database`, whose owner begins and ends their transactions.
absl::StatusOr<std::unique_ptr<HistoryRows>> PrepareHistoryRows(Database& database);
// On a connection of its own.
absl::StatusOr<std::unique_ptr<HistoryReader>> OpenSqliteHistory(const std::filesystem::path& path);

absl::Status CheckHistoryRows(Database& database);
// Fills an empty history from the table `runs`.
absl::Status CopyRunsToHistory(Database& database);

}  // namespace grove::store
