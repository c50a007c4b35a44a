#pragma once

#include <filesystem>
#include <memory>

#include "server/store/database.h"
#include "server/store/history_rows.h"

// The table `history`.
namespace grove::store {

// They must not outlive `database`, whose owner begins and ends their transactions.
absl::StatusOr<std::unique_ptr<HistoryRows>> PrepareHistoryRows(Database& database);
// On a connection of its own.
absl::StatusOr<std::unique_ptr<HistoryReader>> OpenSqliteHistory(const std::filesystem::path& path);

// Visits every row in order, until the first error. DataLoss if one fails its checksum.
using HistoryVisitor = absl::FunctionRef<absl::Status(HistoryPosition, std::string_view row)>;
absl::Status ScanHistory(Database& database, HistoryVisitor visit);
// Fills an empty history from the table `runs`.
absl::Status CopyRunsToHistory(Database& database);

}  // namespace grove::store
