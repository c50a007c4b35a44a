#include "server/store/database.h"

#include <fmt/format.h>

#include "absl/strings/str_replace.h"
#include "server/status_macros.h"

namespace grove::store {

absl::StatusOr<Database> Database::Open(const std::filesystem::path& path, Mode mode) {
  std::string uri = path.is_absolute() ? "file://" : "file:./";
  uri += absl::StrReplaceAll(path.string(), {{"%", "%25"}, {"?", "%3f"}, {"#", "%23"}});
  if (mode == Mode::kReadWithoutLog) uri += "?immutable=1";
  int flags = SQLITE_OPEN_READONLY;
  if (mode == Mode::kWrite) flags = SQLITE_OPEN_READWRITE;
  if (mode == Mode::kCreate) flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE;

  Database database;
  database.path_ = path.string();
  sqlite3* db = nullptr;
  const int opened =
      sqlite3_open_v2(uri.c_str(), &db, flags | SQLITE_OPEN_URI | SQLITE_OPEN_NOMUTEX, nullptr);
  database.db_.reset(db);
  if (opened != SQLITE_OK) return database.Failure();
  sqlite3_db_config(db, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, nullptr);
  sqlite3_busy_timeout(db, 1000);
  // After a crash during a checkpoint, the file alone can be shorter than its header says.
  sqlite3_db_config(db, SQLITE_DBCONFIG_WRITABLE_SCHEMA, mode == Mode::kReadWithoutLog, nullptr);
  return database;
}

absl::Status Database::Execute(const std::string& sql) {
  const int result = sqlite3_exec(handle(), sql.c_str(), nullptr, nullptr, nullptr);
  return result == SQLITE_OK ? absl::OkStatus() : Failure();
}

absl::StatusOr<Database::Statement> Database::Prepare(const std::string& sql) {
  sqlite3_stmt* statement = nullptr;
  if (sqlite3_prepare_v2(handle(), sql.c_str(), -1, &statement, nullptr) != SQLITE_OK) {
    return Failure();
  }
  return Statement(statement);
}

absl::Status Database::Run(const Statement& statement) const {
  sqlite3_step(statement.get());
  return sqlite3_reset(statement.get()) == SQLITE_OK ? absl::OkStatus() : Failure();
}

absl::StatusOr<std::string> Database::Text(const std::string& sql) {
  GROVE_ASSIGN_OR_RETURN(const Statement statement, Prepare(sql));
  if (sqlite3_step(statement.get()) != SQLITE_ROW) return Failure();
  return std::string(Column(statement, 0));
}

absl::StatusOr<int64_t> Database::Number(const std::string& sql) {
  GROVE_ASSIGN_OR_RETURN(const Statement statement, Prepare(sql));
  if (sqlite3_step(statement.get()) != SQLITE_ROW) return Failure();
  return sqlite3_column_int64(statement.get(), 0);
}

bool Database::HasTable(const char* name) {
  return sqlite3_table_column_metadata(handle(), nullptr, name, nullptr, nullptr, nullptr, nullptr,
                                       nullptr, nullptr) == SQLITE_OK;
}

absl::Status Database::Damaged(const std::string& cause) const {
  return absl::DataLossError(fmt::format("{} is damaged ({}): restore a backup", path_, cause));
}

absl::Status Database::Failure() const {
  const int code = sqlite3_errcode(handle());
  const char* cause = sqlite3_errmsg(handle());
  if (code == SQLITE_CORRUPT || code == SQLITE_NOTADB) return Damaged(cause);
  return absl::UnavailableError(fmt::format("{}: {}", path_, cause));
}

std::string_view Column(const Database::Statement& statement, int column) {
  const void* data = sqlite3_column_blob(statement.get(), column);
  return {static_cast<const char*>(data),
          static_cast<size_t>(sqlite3_column_bytes(statement.get(), column))};
}

}  // namespace grove::store
