#include "server/store/sqlite_history.h"

#include <algorithm>
#include <map>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/numbers.h"
#include "server/status_macros.h"
#include "server/store/format.h"
#include "server/store/sqlite_tags.h"

namespace grove::store {
namespace {

int64_t HistoryChecksum(int64_t position, std::string_view row) {
  return Checksum(std::to_string(position), row);
}

absl::Status DamagedHistory(const Database& database) {
  return database.Damaged("a row of `history` fails its checksum");
}

// In each statement ?1 is a position, and ?2 a row.
class SqliteRows final : public HistoryRows {
 public:
  explicit SqliteRows(Database& database) : database_(database) {}

  absl::Status Prepare() {
    const std::initializer_list<std::pair<Database::Statement*, const char*>> statements = {
        {&get_, "SELECT value, checksum FROM history WHERE position = ?1"},
        {&put_, "REPLACE INTO history VALUES (?1, ?2, ?3)"},
        {&erase_, "DELETE FROM history WHERE position = ?1"},
        {&up_, "SELECT position FROM history WHERE position >= ?1 ORDER BY 1 LIMIT 1"},
        {&down_, "SELECT position FROM history WHERE position <= ?1 ORDER BY 1 DESC LIMIT 1"}};
    for (const auto& [statement, sql] : statements) {
      GROVE_ASSIGN_OR_RETURN(*statement, database_.Prepare(sql));
    }
    return tags_.Prepare();
  }

  absl::StatusOr<std::optional<std::string>> Get(HistoryPosition position) override {
    std::optional<std::string> row;
    int64_t checksum = 0;
    if (Step(get_, position, nullptr)) {
      row = Column(get_, 0);
      checksum = sqlite3_column_int64(get_.get(), 1);
    }
    GROVE_RETURN_IF_ERROR(Reset(get_));
    if (row && checksum != HistoryChecksum(static_cast<int64_t>(position), *row)) {
      return DamagedHistory(database_);
    }
    return row;
  }

  absl::StatusOr<HistoryPosition> Seek(const std::string& tag, HistoryPosition from,
                                       Direction direction) override {
    if (!tag.empty()) return tags_.Seek(tag, from, direction);
    const Database::Statement& seek = direction == Direction::kUp ? up_ : down_;
    const HistoryPosition found =
        Step(seek, from, nullptr) ? sqlite3_column_int64(seek.get(), 0) : 0;
    GROVE_RETURN_IF_ERROR(Reset(seek));
    return found;
  }

  absl::Status Put(HistoryPosition position, const std::string* row, int64_t /*unix_ns*/) override {
    const Database::Statement& statement = row != nullptr ? put_ : erase_;
    if (row != nullptr) {
      sqlite3_bind_int64(put_.get(), 3, HistoryChecksum(static_cast<int64_t>(position), *row));
    }
    Step(statement, position, row);
    return Reset(statement);
  }

  absl::Status SetTag(const std::string& tag, HistoryPosition position, bool present) override {
    return present ? tags_.Add(tag, position) : tags_.Remove(tag, position);
  }

 private:
  // Whether there is a row. Reset tells of an error.
  static bool Step(const Database::Statement& statement, HistoryPosition position,
                   const std::string* bytes) {
    sqlite3_bind_int64(statement.get(), 1, static_cast<int64_t>(position));
    if (bytes != nullptr) {
      sqlite3_bind_blob64(statement.get(), 2, bytes->data(), bytes->size(), SQLITE_STATIC);
    }
    return sqlite3_step(statement.get()) == SQLITE_ROW;
  }

  absl::Status Reset(const Database::Statement& statement) const {
    return sqlite3_reset(statement.get()) == SQLITE_OK ? absl::OkStatus() : database_.Failure();
  }

  Database& database_;
  Database::Statement get_, put_, erase_, up_, down_;
  SqliteTags tags_{database_};
};

class SqliteHistoryReader final : public HistoryReader {
 public:
  explicit SqliteHistoryReader(Database database) : database_(std::move(database)) {}

  absl::Status Prepare() { return rows_.Prepare(); }

  absl::StatusOr<HistoryPage> Read(const HistoryQuery& query) override {
    GROVE_RETURN_IF_ERROR(database_.Execute("BEGIN"));
    const absl::Cleanup end = [&] { database_.Execute("ROLLBACK").IgnoreError(); };
    return ReadHistory(rows_, query);
  }

 private:
  Database database_;
  SqliteRows rows_{database_};
};

template <typename Row>
absl::Status ForEachRow(Database& database, Table table,
                        absl::FunctionRef<void(std::string_view, const Row&)> visit) {
  return ScanTable(database, table, [&](std::string_view key, std::string_view value) {
    Row row;
    if (!row.ParseFromArray(value.data(), static_cast<int>(value.size()))) {
      return absl::DataLossError("a row does not parse");
    }
    visit(key, row);
    return absl::OkStatus();
  });
}

}  // namespace

absl::StatusOr<std::unique_ptr<HistoryRows>> PrepareHistoryRows(Database& database) {
  auto rows = std::make_unique<SqliteRows>(database);
  GROVE_RETURN_IF_ERROR(rows->Prepare());
  return rows;
}

absl::StatusOr<std::unique_ptr<HistoryReader>> OpenSqliteHistory(
    const std::filesystem::path& path) {
  GROVE_ASSIGN_OR_RETURN(Database database, Database::Open(path, Database::Mode::kRead));
  auto reader = std::make_unique<SqliteHistoryReader>(std::move(database));
  GROVE_RETURN_IF_ERROR(reader->Prepare());
  return reader;
}

absl::Status ScanHistory(Database& database, HistoryVisitor visit) {
  GROVE_ASSIGN_OR_RETURN(
      const Database::Statement rows,
      database.Prepare("SELECT position, value, checksum FROM history ORDER BY 1"));
  int step = SQLITE_OK;
  while ((step = sqlite3_step(rows.get())) == SQLITE_ROW) {
    const int64_t position = sqlite3_column_int64(rows.get(), 0);
    const std::string_view row = Column(rows, 1);
    if (HistoryChecksum(position, row) != sqlite3_column_int64(rows.get(), 2)) {
      return DamagedHistory(database);
    }
    GROVE_RETURN_IF_ERROR(visit(position, row));
  }
  return step == SQLITE_DONE ? absl::OkStatus() : database.Failure();
}

absl::Status CopyRunsToHistory(Database& database) {
  std::map<std::string, std::vector<std::string>, std::less<>> labels;
  GROVE_RETURN_IF_ERROR(ForEachRow<stored::Station>(
      database, Table::kTrees, [&](std::string_view id, const stored::Station& row) {
        labels[std::string(id)].assign(row.mission().labels().begin(),
                                       row.mission().labels().end());
      }));

  std::vector<stored::HistoryEntry> entries;
  GROVE_RETURN_IF_ERROR(ForEachRow<v1::RunRecord>(
      database, Table::kRuns, [&](std::string_view key, const v1::RunRecord& run) {
        const size_t newline = key.find('\n');
        stored::HistoryEntry entry;
        entry.set_tree_id(std::string(key.substr(0, newline)));
        if (uint64_t number = 0; absl::SimpleAtoi(std::string(key.substr(newline + 1)), &number)) {
          entry.set_run_number(number);
        }
        // A tree's runs keep their order, whatever its clock did.
        const bool follows = !entries.empty() && entries.back().tree_id() == entry.tree_id();
        entry.set_unix_ns(std::max(GivenAt(run), follows ? entries.back().unix_ns() : INT64_MIN));
        const std::vector<std::string>& own = labels[entry.tree_id()];
        entry.mutable_labels()->Assign(own.begin(), own.end());
        *entry.mutable_run() = run;
        entries.push_back(std::move(entry));
      }));
  std::ranges::stable_sort(entries, {}, &stored::HistoryEntry::unix_ns);

  Batch batch;
  for (stored::HistoryEntry& entry : entries) {
    entry.set_position(batch.size() + 1);
    batch.push_back(ChangeOf(std::exchange(entry, {})));
  }
  stored::HistoryUpkeep upkeep;
  upkeep.set_reserve_through(batch.size());
  batch.push_back(ChangeOf(upkeep));
  GROVE_ASSIGN_OR_RETURN(const auto rows, PrepareHistoryRows(database));
  return WriteHistory(*rows, batch);
}

}  // namespace grove::store
