#include "server/store/format.h"

#include <fmt/format.h>
#include <zlib.h>

#include <string>
#include <vector>

#include "server/status_macros.h"
#include "server/store/sqlite_history.h"

namespace grove::store {
namespace {

constexpr int kApplicationId = 0x47726f76;  // "Grov"

std::string CreateTables(std::initializer_list<const char*> names) {
  std::string sql;
  for (const char* name : names) {
    sql += fmt::format(
        "CREATE TABLE {} (key TEXT PRIMARY KEY, value BLOB NOT NULL, checksum INTEGER NOT NULL);",
        name);
  }
  return sql;
}

// Step N takes a database from format N to N + 1, and an empty one has format 0. A step that has
// been released never changes.
std::vector<std::string> Migrations() {
  return {
      CreateTables({"clock", "sources", "holds", "trees", "runs"}),
      CreateTables({"large_values", "resources", "repeats"}) +
          "CREATE TABLE history"
          " (position INTEGER PRIMARY KEY, value BLOB NOT NULL, checksum INTEGER NOT NULL);"
          "CREATE TABLE history_tags"
          " (tag BLOB, position INTEGER, PRIMARY KEY (tag, position)) WITHOUT ROWID;"
          "CREATE TABLE recent_tags"
          " (tag BLOB, position INTEGER, PRIMARY KEY (tag, position)) WITHOUT ROWID;"
          "CREATE TABLE position (database_id INTEGER NOT NULL, commits INTEGER NOT NULL);"
          "INSERT INTO position VALUES (random() | 1, 1);",
  };
}

// Of one table or, for "1", of the whole file.
absl::Status CheckStructure(Database& database, const char* scope) {
  GROVE_ASSIGN_OR_RETURN(const std::string verdict,
                         database.Text(fmt::format("PRAGMA integrity_check({})", scope)));
  return verdict == "ok" ? absl::OkStatus() : database.Damaged(verdict);
}

}  // namespace

int64_t Checksum(std::string_view key, std::string_view value) {
  uLong sum = 0;
  for (const std::string_view part : {key, value}) {
    if (!part.empty()) sum = crc32_z(sum, reinterpret_cast<const Bytef*>(part.data()), part.size());
  }
  return static_cast<int64_t>(sum);
}

absl::Status ScanTable(Database& database, Table table, Store::Visitor visit) {
  const char* name = kTableNames[static_cast<size_t>(table)];
  GROVE_ASSIGN_OR_RETURN(
      const Database::Statement rows,
      database.Prepare(fmt::format("SELECT key, value, checksum FROM {} ORDER BY key", name)));
  int step = SQLITE_OK;
  while ((step = sqlite3_step(rows.get())) == SQLITE_ROW) {
    const std::string_view key = Column(rows, 0);
    const std::string_view value = Column(rows, 1);
    if (Checksum(key, value) != sqlite3_column_int64(rows.get(), 2)) {
      return database.Damaged(fmt::format("a row of `{}` fails its checksum", name));
    }
    const absl::Status visited = visit(key, value);
    if (!visited.ok()) return database.Damaged(std::string(visited.message()));
  }
  return step == SQLITE_DONE ? absl::OkStatus() : database.Failure();
}

absl::StatusOr<Database::Statement> PreparePut(Database& database, Table table) {
  return database.Prepare(
      fmt::format("INSERT INTO {} VALUES (?1, ?2, ?3) ON CONFLICT (key) DO UPDATE SET value = ?2, "
                  "checksum = ?3",
                  kTableNames[static_cast<size_t>(table)]));
}

absl::Status PutRow(Database& database, const Database::Statement& put, std::string_view key,
                    std::string_view value) {
  sqlite3_bind_text64(put.get(), 1, key.data(), key.size(), SQLITE_STATIC, SQLITE_UTF8);
  sqlite3_bind_blob64(put.get(), 2, value.data(), value.size(), SQLITE_STATIC);
  sqlite3_bind_int64(put.get(), 3, Checksum(key, value));
  return database.Run(put);
}

absl::Status CheckFormat(Database& database) {
  GROVE_ASSIGN_OR_RETURN(const int64_t application, database.Number("PRAGMA application_id"));
  GROVE_ASSIGN_OR_RETURN(const int64_t format, database.Number("PRAGMA user_version"));
  if (application != kApplicationId || format < 1) {
    return absl::FailedPreconditionError(
        fmt::format("{} is not a Grove database", database.path()));
  }
  if (format > std::ssize(Migrations())) {
    return absl::FailedPreconditionError(
        fmt::format("{} has format version {}, newer than this release's {}: run a newer "
                    "grove-server, or restore a backup",
                    database.path(), format, Migrations().size()));
  }
  if (!database.HasTable("history")) return CheckStructure(database, "1");
  for (const char* table : kTableNames) GROVE_RETURN_IF_ERROR(CheckStructure(database, table));
  return CheckStructure(database, "position");
}

absl::Status CheckRows(Database& database) {
  for (size_t table = 0; table < kTableNames.size(); ++table) {
    if (!database.HasTable(kTableNames[table])) continue;
    GROVE_RETURN_IF_ERROR(ScanTable(database, static_cast<Table>(table),
                                    [](auto, auto) { return absl::OkStatus(); }));
  }
  if (!database.HasTable("history")) return absl::OkStatus();
  GROVE_RETURN_IF_ERROR(CheckStructure(database, "1"));
  return ScanHistory(database, [](auto, auto) { return absl::OkStatus(); });
}

absl::Status Migrate(Database& database) {
  const std::vector<std::string> steps = Migrations();
  GROVE_ASSIGN_OR_RETURN(const int64_t format, database.Number("PRAGMA user_version"));
  if (format == std::ssize(steps)) return absl::OkStatus();
  GROVE_RETURN_IF_ERROR(CheckRows(database));
  std::string sql =
      fmt::format("SAVEPOINT migration; PRAGMA application_id = {}; PRAGMA user_version = {};",
                  kApplicationId, steps.size());
  for (auto step = steps.begin() + format; step != steps.end(); ++step) sql += *step;
  GROVE_RETURN_IF_ERROR(database.Execute(sql));
  if (format == 1) GROVE_RETURN_IF_ERROR(CopyRunsToHistory(database));
  return database.Execute("RELEASE migration");
}

absl::StatusOr<Position> ReadPosition(Database& database) {
  if (!database.HasTable("position")) return Position{};
  GROVE_ASSIGN_OR_RETURN(const int64_t id, database.Number("SELECT database_id FROM position"));
  GROVE_ASSIGN_OR_RETURN(const int64_t commits, database.Number("SELECT commits FROM position"));
  return Position{id, commits};
}

}  // namespace grove::store
