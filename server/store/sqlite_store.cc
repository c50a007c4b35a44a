#include "server/store/sqlite_store.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sqlite3.h>
#include <sys/file.h>
#include <unistd.h>
#include <zlib.h>

#include <array>
#include <cerrno>
#include <string>
#include <system_error>
#include <utility>
#include <vector>

#include "server/status_macros.h"

namespace grove::store {
namespace {

constexpr int kApplicationId = 0x47726f76;  // "Grov"
constexpr std::array kTableNames = {"clock", "sources",      "holds",  "trees",
                                    "runs",  "large_values", "covers", "resources"};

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
      CreateTables({"large_values", "covers", "resources"}),
  };
}

struct Closer {
  void operator()(sqlite3* db) const { sqlite3_close(db); }
  void operator()(sqlite3_stmt* statement) const { sqlite3_finalize(statement); }
};
using Database = std::unique_ptr<sqlite3, Closer>;
using Statement = std::unique_ptr<sqlite3_stmt, Closer>;

// SQLite checks its own structure, but not what a row says.
int64_t Checksum(std::string_view key, std::string_view value) {
  uLong sum = 0;
  for (const std::string_view part : {key, value}) {
    if (!part.empty()) sum = crc32_z(sum, reinterpret_cast<const Bytef*>(part.data()), part.size());
  }
  return static_cast<int64_t>(sum);
}

std::string_view Column(const Statement& statement, int column) {
  const void* data = sqlite3_column_blob(statement.get(), column);
  return {static_cast<const char*>(data),
          static_cast<size_t>(sqlite3_column_bytes(statement.get(), column))};
}

// Held on the directory, not the database, so that the sqlite3 shell can take a backup meanwhile.
class DirectoryLock {
 public:
  DirectoryLock() = default;
  DirectoryLock(const DirectoryLock&) = delete;
  DirectoryLock& operator=(const DirectoryLock&) = delete;
  ~DirectoryLock() {
    if (descriptor_ >= 0) close(descriptor_);
  }

  absl::Status Acquire(const std::filesystem::path& directory) {
    descriptor_ = open(directory.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (descriptor_ >= 0 && flock(descriptor_, LOCK_EX | LOCK_NB) == 0) return absl::OkStatus();
    const std::string cause = errno == EWOULDBLOCK ? "another grove-server is using it"
                                                   : std::generic_category().message(errno);
    return absl::FailedPreconditionError(
        fmt::format("cannot use the data directory {}: {}", directory.string(), cause));
  }

 private:
  int descriptor_ = -1;
};

class SqliteStore final : public Store {
 public:
  absl::Status Open(const std::filesystem::path& directory) {
    std::error_code error;
    std::filesystem::create_directories(directory, error);
    if (error) {
      return absl::FailedPreconditionError(fmt::format("cannot create the data directory {}: {}",
                                                       directory.string(), error.message()));
    }
    GROVE_RETURN_IF_ERROR(lock_.Acquire(directory));
    path_ = (directory / "grove.db").string();
    sqlite3* db = nullptr;
    const int opened = sqlite3_open(path_.c_str(), &db);
    db_.reset(db);
    if (opened != SQLITE_OK) return Failure();
    sqlite3_db_config(db, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, nullptr);
    sqlite3_busy_timeout(db, 1000);

    GROVE_RETURN_IF_ERROR(Execute("PRAGMA synchronous = FULL"));
    GROVE_ASSIGN_OR_RETURN(const std::string tables, Query("SELECT count(*) FROM sqlite_schema"));
    GROVE_ASSIGN_OR_RETURN(const size_t format, tables == "0" ? size_t{0} : Check());
    GROVE_RETURN_IF_ERROR(Migrate(format));
    for (size_t i = 0; i < kTableNames.size(); ++i) {
      const char* name = kTableNames[i];
      GROVE_ASSIGN_OR_RETURN(
          puts_[i], Prepare(fmt::format("INSERT INTO {} VALUES (?1, ?2, ?3) ON CONFLICT (key) "
                                        "DO UPDATE SET value = ?2, checksum = ?3",
                                        name)));
      GROVE_ASSIGN_OR_RETURN(deletes_[i],
                             Prepare(fmt::format("DELETE FROM {} WHERE key = ?1", name)));
    }
    return absl::OkStatus();
  }

  absl::Status Scan(Table table, Visitor visit) override {
    const char* name = kTableNames[static_cast<size_t>(table)];
    GROVE_ASSIGN_OR_RETURN(
        const Statement rows,
        Prepare(fmt::format("SELECT key, value, checksum FROM {} ORDER BY key", name)));
    int step = SQLITE_OK;
    while ((step = sqlite3_step(rows.get())) == SQLITE_ROW) {
      const std::string_view key = Column(rows, 0);
      const std::string_view value = Column(rows, 1);
      if (Checksum(key, value) != sqlite3_column_int64(rows.get(), 2)) {
        return Damaged(fmt::format("a row of `{}` fails its checksum", name));
      }
      const absl::Status visited = visit(key, value);
      if (!visited.ok()) return Damaged(std::string(visited.message()));
    }
    return step == SQLITE_DONE ? absl::OkStatus() : Failure();
  }

  absl::Status Commit(const Batch& batch) override {
    if (!std::exchange(in_use_, true)) {
      sqlite3_db_config(db_.get(), SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 0, nullptr);
    }
    absl::Status status = Write(batch);
    if (status.ok()) return status;
    Execute("ROLLBACK").IgnoreError();  // SQLite may have rolled back by itself.
    return status;
  }

 private:
  absl::Status Write(const Batch& batch) {
    // A restored backup may be in another journal mode.
    if (!in_wal_mode_) GROVE_RETURN_IF_ERROR(Execute("PRAGMA journal_mode = WAL"));
    in_wal_mode_ = true;
    GROVE_RETURN_IF_ERROR(Execute("BEGIN IMMEDIATE"));
    for (const Change& change : batch) {
      sqlite3_stmt* statement =
          (change.value ? puts_ : deletes_)[static_cast<size_t>(change.table)].get();
      sqlite3_bind_text64(statement, 1, change.key.data(), change.key.size(), SQLITE_STATIC,
                          SQLITE_UTF8);
      if (change.value) {
        sqlite3_bind_blob64(statement, 2, change.value->data(), change.value->size(),
                            SQLITE_STATIC);
        sqlite3_bind_int64(statement, 3, Checksum(change.key, *change.value));
      }
      sqlite3_step(statement);
      if (sqlite3_reset(statement) != SQLITE_OK) return Failure();
    }
    return Execute("COMMIT");
  }

  absl::Status Migrate(size_t format) {
    const std::vector<std::string> steps = Migrations();
    if (format == steps.size()) return absl::OkStatus();
    // A damaged database is to be left as it is.
    for (size_t i = 0; i < kTableNames.size(); ++i) {
      if (sqlite3_table_column_metadata(db_.get(), nullptr, kTableNames[i], nullptr, nullptr,
                                        nullptr, nullptr, nullptr, nullptr) != SQLITE_OK) {
        continue;
      }
      GROVE_RETURN_IF_ERROR(
          Scan(static_cast<Table>(i), [](auto, auto) { return absl::OkStatus(); }));
    }
    std::string sql = fmt::format("BEGIN; PRAGMA application_id = {}; PRAGMA user_version = {};",
                                  kApplicationId, steps.size());
    for (size_t step = format; step < steps.size(); ++step) sql += steps[step];
    return Execute(sql + "COMMIT");
  }

  // Returns the format.
  absl::StatusOr<size_t> Check() {
    GROVE_ASSIGN_OR_RETURN(const std::string application, Query("PRAGMA application_id"));
    if (std::stoi(application) != kApplicationId) {
      return absl::FailedPreconditionError(fmt::format("{} is not a Grove database", path_));
    }
    GROVE_ASSIGN_OR_RETURN(const std::string version, Query("PRAGMA user_version"));
    const size_t format = std::stoul(version);
    if (format > Migrations().size()) {
      return absl::FailedPreconditionError(
          fmt::format("{} has format version {}, newer than this release's {}: run a newer "
                      "grove-server, or restore a backup",
                      path_, version, Migrations().size()));
    }
    GROVE_ASSIGN_OR_RETURN(const std::string verdict, Query("PRAGMA integrity_check(1)"));
    if (verdict != "ok") return Damaged(verdict);
    return format;
  }

  absl::Status Execute(const std::string& sql) {
    const int result = sqlite3_exec(db_.get(), sql.c_str(), nullptr, nullptr, nullptr);
    return result == SQLITE_OK ? absl::OkStatus() : Failure();
  }

  absl::StatusOr<Statement> Prepare(const std::string& sql) {
    sqlite3_stmt* statement = nullptr;
    if (sqlite3_prepare_v2(db_.get(), sql.c_str(), -1, &statement, nullptr) != SQLITE_OK) {
      return Failure();
    }
    return Statement(statement);
  }

  absl::StatusOr<std::string> Query(const std::string& sql) {
    GROVE_ASSIGN_OR_RETURN(const Statement statement, Prepare(sql));
    if (sqlite3_step(statement.get()) != SQLITE_ROW) return Failure();
    return std::string(Column(statement, 0));
  }

  absl::Status Damaged(const std::string& cause) const {
    return absl::DataLossError(fmt::format("{} is damaged ({}): restore a backup", path_, cause));
  }

  absl::Status Failure() const {
    const int code = sqlite3_errcode(db_.get());
    const char* cause = sqlite3_errmsg(db_.get());
    if (code == SQLITE_CORRUPT || code == SQLITE_NOTADB) return Damaged(cause);
    return absl::UnavailableError(fmt::format("{}: {}", path_, cause));
  }

  DirectoryLock lock_;
  std::string path_;
  Database db_;
  std::array<Statement, kTableNames.size()> puts_;
  std::array<Statement, kTableNames.size()> deletes_;
  bool in_use_ = false;
  bool in_wal_mode_ = false;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Store>> OpenSqliteStore(const std::filesystem::path& directory) {
  auto store = std::make_unique<SqliteStore>();
  GROVE_RETURN_IF_ERROR(store->Open(directory));
  return store;
}

}  // namespace grove::store
