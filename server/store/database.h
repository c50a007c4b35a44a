#pragma once

#include <sqlite3.h>

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace grove::store {

// A connection to a SQLite file. Its errors name the file, and are DataLoss if that is damaged.
class Database {
 public:
  struct Closer {
    void operator()(sqlite3* db) const { sqlite3_close(db); }
    void operator()(sqlite3_stmt* statement) const { sqlite3_finalize(statement); }
  };
  using Statement = std::unique_ptr<sqlite3_stmt, Closer>;

  enum class Mode {
    kCreate,
    kWrite,
    kRead,
    kReadWithoutLog,  // The file alone, whatever its write-ahead log holds. Takes no lock.
  };
  // Closing it leaves the write-ahead log as it is.
  static absl::StatusOr<Database> Open(const std::filesystem::path& path, Mode mode);

  absl::Status Execute(const std::string& sql);
  absl::StatusOr<Statement> Prepare(const std::string& sql);
  // Steps it once, and resets it.
  absl::Status Run(const Statement& statement) const;
  // The first column of the first row.
  absl::StatusOr<std::string> Text(const std::string& sql);
  absl::StatusOr<int64_t> Number(const std::string& sql);
  bool HasTable(const char* name);

  // The error of the last call on `handle()`.
  absl::Status Failure() const;
  absl::Status Damaged(const std::string& cause) const;

  sqlite3* handle() const { return db_.get(); }
  const std::string& path() const { return path_; }

 private:
  std::string path_;
  std::unique_ptr<sqlite3, Closer> db_;
};

// Valid until the statement's next step.
std::string_view Column(const Database::Statement& statement, int column);

}  // namespace grove::store
