#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "server/store/database.h"
#include "server/store/store.h"

// The tables of a Grove database, and how each format becomes the next.
namespace grove::store {

// In the order of Table, without the history.
inline constexpr std::array kTableNames = {"clock", "sources",      "holds",     "trees",
                                           "runs",  "large_values", "resources", "repeats"};

// SQLite checks its own structure, but not what a row says.
int64_t Checksum(std::string_view key, std::string_view value);

// Store::Scan, which is DataLoss if a row fails its checksum or `visit` refuses it.
absl::Status ScanTable(Database& database, Table table, Store::Visitor visit);

absl::StatusOr<Database::Statement> PreparePut(Database& database, Table table);
// Runs a statement that takes a key, a value and their checksum.
absl::Status PutRow(Database& database, const Database::Statement& put, std::string_view key,
                    std::string_view value);

// Fails unless it is a Grove database of a format that this release knows, with a sound structure.
// The history is left out, so that the time to start does not grow with it.
absl::Status CheckFormat(Database& database);
// The whole structure and every row, the history's too.
absl::Status CheckRows(Database& database);

// Brings an empty or older database to this release's format, in one transaction or as part of the
// caller's. One with a damaged row is left as it is.
absl::Status Migrate(Database& database);

// Which database this is, and how far it has come. Both are 0 in format 1.
struct Position {
  int64_t database_id = 0;  // Random.
  int64_t commits = 0;
};
absl::StatusOr<Position> ReadPosition(Database& database);

}  // namespace grove::store
