#include "server/store/sqlite_store.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <array>
#include <cstdio>

#include "server/status_macros.h"
#include "server/store/data_directory.h"
#include "server/store/loss.h"
#include "server/store/packed_fleets.h"
#include "server/store/sqlite_history.h"

namespace grove::store {
namespace {

// 32 MiB. At SQLite's own 1,000, every commit of a busy fleet would be followed by a checkpoint.
constexpr int kCheckpointPages = 8192;

// Under another name until it is whole, so that no crash leaves an empty grove.db.
absl::Status CreateDatabase(const DataFiles& files) {
  const std::filesystem::path draft = files.directory / "grove.db.new";
  unlink(draft.c_str());
  unlink(files.journal.c_str());
  {
    GROVE_ASSIGN_OR_RETURN(Database database, Database::Open(draft, Database::Mode::kCreate));
    GROVE_RETURN_IF_ERROR(database.Execute("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF"));
    GROVE_RETURN_IF_ERROR(Migrate(database));
  }
  GROVE_RETURN_IF_ERROR(Sync(draft));
  if (rename(draft.c_str(), files.database.c_str()) != 0) {
    return FileError("create", files.database);
  }
  return SyncWithAncestors(files.directory);
}

// A file that only this store should change.
struct OwnFile {
  bool Unchanged() const { return stamp && StampOf(path) == stamp; }

  // Takes in the store's own writes. False if it is another file.
  bool Restamp() {
    const std::optional<Stamp> now = StampOf(path);
    if (!now || (stamp && now->identity != stamp->identity)) return false;
    stamp = now;
    return true;
  }

  absl::Status Gone() const {
    return absl::UnavailableError(fmt::format(
        "{} was removed, replaced or written to while the server ran, so nothing can be stored: "
        "move it back, or restart the server to learn what was lost",
        path.string()));
  }

  std::filesystem::path path;
  std::optional<Stamp> stamp;
};

class SqliteStore final : public Store {
 public:
  explicit SqliteStore(const std::filesystem::path& directory) : files_{directory} {}

  ~SqliteStore() override {
    if (!in_use_) return;
    fsync(receipt_file_.descriptor());
    // Closing then moves the log into grove.db, which also saves a log that has been removed.
    if (own_database_.Unchanged() && (own_log_.Unchanged() || !StampOf(files_.log))) {
      sqlite3_db_config(database_.handle(), SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 0, nullptr);
    }
  }

  absl::Status Open() {
    GROVE_RETURN_IF_ERROR(MakeDirectories(files_.directory));
    GROVE_ASSIGN_OR_RETURN(lock_, LockDirectory(files_.directory));
    GROVE_RETURN_IF_ERROR(CheckNotMoved(files_));
    receipt_ = ReadReceipt(files_.receipt);
    GROVE_RETURN_IF_ERROR(CheckFilesForLoss(files_, receipt_));
    GROVE_RETURN_IF_ERROR(OpenDatabase());
    GROVE_RETURN_IF_ERROR(PrepareStatements());
    GROVE_RETURN_IF_ERROR(BeginReceipt());
    return Restamp();
  }

  absl::Status Scan(Table table, Visitor visit) override {
    return ScanTable(database_, table, visit);
  }

  absl::Status Commit(const Batch& batch) override {
    in_use_ = true;
    for (const OwnFile* file : {&own_database_, &own_log_, &own_receipt_}) {
      if (!file->Unchanged()) return file->Gone();
    }
    absl::Status status = Write(batch);
    if (!status.ok()) database_.Execute("ROLLBACK").IgnoreError();  // SQLite may have done so.
    status.Update(Restamp());
    return status;
  }

  absl::StatusOr<std::unique_ptr<HistoryReader>> OpenHistory() override {
    return OpenSqliteHistory(files_.database);
  }

 private:
  absl::Status OpenDatabase() {
    if (!StampOf(files_.database)) GROVE_RETURN_IF_ERROR(CreateDatabase(files_));
    // The receipt will vouch for what is read here, which a killed server or a copy left unsynced.
    for (const std::filesystem::path& path : {files_.database, files_.log, files_.directory}) {
      if (StampOf(path)) GROVE_RETURN_IF_ERROR(Sync(path));
    }
    const bool had_journal = StampOf(files_.journal).has_value();
    GROVE_ASSIGN_OR_RETURN(database_, Database::Open(files_.database, Database::Mode::kWrite));
    // In WAL mode this is FULL. Outside it, it also syncs the journal's removal.
    GROVE_RETURN_IF_ERROR(database_.Execute("PRAGMA synchronous = EXTRA"));
    // 16 MiB. Pages that do not fit are written to the log more than once.
    GROVE_RETURN_IF_ERROR(database_.Execute("PRAGMA cache_size = -16384"));
    GROVE_ASSIGN_OR_RETURN(const int64_t pages, database_.Number("PRAGMA page_count"));
    GROVE_RETURN_IF_ERROR(CheckDatabaseForLoss(files_, receipt_, database_));
    const bool creation_was_undone = had_journal && pages == 0;
    if (!creation_was_undone) GROVE_RETURN_IF_ERROR(CheckFormat(database_));
    GROVE_RETURN_IF_ERROR(Migrate(database_));
    GROVE_RETURN_IF_ERROR(UnpackFleets(database_, files_));
    GROVE_RETURN_IF_ERROR(database_.Execute("PRAGMA journal_mode = WAL"));
    // In place of SQLite's checkpoints, which do not say when they are done.
    sqlite3_wal_hook(
        database_.handle(),
        [](void* log_pages, sqlite3*, const char*, int count) {
          *static_cast<int*>(log_pages) = count;
          return SQLITE_OK;
        },
        &log_pages_);
    return absl::OkStatus();
  }

  absl::Status PrepareStatements() {
    for (size_t i = 0; i < kTableNames.size(); ++i) {
      const char* name = kTableNames[i];
      GROVE_ASSIGN_OR_RETURN(puts_[i], PreparePut(database_, static_cast<Table>(i)));
      GROVE_ASSIGN_OR_RETURN(deletes_[i],
                             database_.Prepare(fmt::format("DELETE FROM {} WHERE key = ?1", name)));
    }
    GROVE_ASSIGN_OR_RETURN(count_, database_.Prepare("UPDATE position SET commits = ?1"));
    GROVE_ASSIGN_OR_RETURN(history_, PrepareHistoryRows(database_));
    return absl::OkStatus();
  }

  absl::Status BeginReceipt() {
    GROVE_ASSIGN_OR_RETURN(receipt_.position, ReadPosition(database_));
    if (StampOf(files_.log).value_or(Stamp{}).bytes == 0) {
      receipt_.checkpointed = receipt_.position.commits;
    }
    GROVE_ASSIGN_OR_RETURN(receipt_file_, File::Open(files_.receipt, O_WRONLY | O_CREAT));
    if (!WriteReceipt(receipt_file_, receipt_)) return FileError("write", files_.receipt);
    GROVE_RETURN_IF_ERROR(Sync(files_.receipt));
    return Sync(files_.directory);
  }

  absl::Status Write(const Batch& batch) {
    GROVE_RETURN_IF_ERROR(database_.Execute("BEGIN IMMEDIATE"));
    GROVE_RETURN_IF_ERROR(WriteHistory(*history_, batch));
    for (const Change& change : batch) {
      if (change.table == Table::kHistory) continue;
      const auto table = static_cast<size_t>(change.table);
      if (change.value) {
        GROVE_RETURN_IF_ERROR(PutRow(database_, puts_[table], change.key, *change.value));
      } else {
        sqlite3_bind_text64(deletes_[table].get(), 1, change.key.data(), change.key.size(),
                            SQLITE_STATIC, SQLITE_UTF8);
        GROVE_RETURN_IF_ERROR(database_.Run(deletes_[table]));
      }
    }
    sqlite3_bind_int64(count_.get(), 1, receipt_.position.commits + 1);
    GROVE_RETURN_IF_ERROR(database_.Run(count_));
    GROVE_RETURN_IF_ERROR(database_.Execute("COMMIT"));
    ++receipt_.position.commits;
    if (log_pages_ >= kCheckpointPages) Checkpoint();
    if (!WriteReceipt(receipt_file_, receipt_)) return FileError("write", files_.receipt);
    return absl::OkStatus();
  }

  // One that fails, or that a backup holds back, is tried again after the next commit.
  void Checkpoint() {
    int logged = 0;
    int moved = 0;
    const int result = sqlite3_wal_checkpoint_v2(database_.handle(), "main",
                                                 SQLITE_CHECKPOINT_PASSIVE, &logged, &moved);
    if (result == SQLITE_OK && moved == logged) receipt_.checkpointed = receipt_.position.commits;
  }

  absl::Status Restamp() {
    absl::Status status;
    for (OwnFile* file : {&own_database_, &own_log_, &own_receipt_}) {
      if (!file->Restamp()) status.Update(file->Gone());
    }
    return status;
  }

  const DataFiles files_;
  File lock_;
  Database database_;
  std::array<Database::Statement, kTableNames.size()> puts_;
  std::array<Database::Statement, kTableNames.size()> deletes_;
  Database::Statement count_;
  std::unique_ptr<HistoryRows> history_;
  int log_pages_ = 0;
  Receipt receipt_;
  File receipt_file_;
  OwnFile own_database_{files_.database};
  OwnFile own_log_{files_.log};
  OwnFile own_receipt_{files_.receipt};
  bool in_use_ = false;  // Until the first Commit, the caller may yet refuse the rows.
};

}  // namespace

absl::StatusOr<std::unique_ptr<Store>> OpenSqliteStore(const std::filesystem::path& directory) {
  auto store = std::make_unique<SqliteStore>(directory);
  GROVE_RETURN_IF_ERROR(store->Open());
  return store;
}

}  // namespace grove::store
