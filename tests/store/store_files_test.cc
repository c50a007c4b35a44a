// What becomes of the store when its files are cut, swapped, migrated or backed up.

#include <gmock/gmock.h>
#include <sqlite3.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <fstream>
#include <sstream>
#include <thread>

#include "server/store/backup.h"
#include "server/store/history.h"
#include "server/store/sqlite_store.h"

namespace grove::store {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;

std::string Contents(const fs::path& path) {
  std::ostringstream bytes;
  bytes << std::ifstream(path, std::ios::binary).rdbuf();
  return bytes.str();
}

void Put(const fs::path& path, const std::string& bytes) {
  std::ofstream(path, std::ios::binary) << bytes;
}

void Flip(const fs::path& path, size_t offset) {
  std::string bytes = Contents(path);
  bytes.at(offset) ^= 0x40;
  Put(path, bytes);
}

int RowsOf(Store& store, Table table) {
  int rows = 0;
  const absl::Status scanned = store.Scan(table, [&](auto, auto) {
    ++rows;
    return absl::OkStatus();
  });
  EXPECT_EQ(scanned, absl::OkStatus());
  return rows;
}

std::vector<std::string> RunsInHistory(Store& store) {
  const HistoryPage page =
      (*store.OpenHistory())->Read({.kind = HistoryQuery::Kind::kRuns, .limit = 10}).value();
  std::vector<std::string> ids;
  ids.reserve(page.entries.size());
  for (const auto& entry : page.entries) ids.push_back(entry.run().run_id());
  return ids;
}

class StoreFilesTest : public testing::Test {
 protected:
  ~StoreFilesTest() override { fs::remove_all(root_); }

  static fs::path NewRoot() {
    std::string pattern = testing::TempDir() + "grove store?#%41-XXXXXX";
    return mkdtemp(pattern.data());
  }

  // Returns how many holds it has.
  int Open() {
    store_ = nullptr;
    store_ = OpenSqliteStore(data_).value();
    return RowsOf(*store_, Table::kHolds);
  }

  absl::Status Hold(size_t bytes = 10) {
    const std::string key = std::to_string(++holds_);
    return store_->Commit({{Table::kHolds, key, std::string(bytes, 'x')}, {Table::kRuns, key, ""}});
  }
  void Hold(int count, size_t bytes) {
    for (int i = 0; i < count; ++i) ASSERT_EQ(Hold(bytes), absl::OkStatus());
  }

  // Leaves the files as kill -9 would.
  void Kill() {
    fs::copy(data_, root_ / "killed");
    store_ = nullptr;
    fs::remove_all(data_);
    fs::rename(root_ / "killed", data_);
  }
  void HoldAndKill(int count) {
    Open();
    Hold(count, 10);
    Kill();
  }

  // Why it is refused, twice over and with nothing changed. Then accepts the loss as that says to.
  std::string RefusalThenAccept() {
    store_ = nullptr;
    const std::string before = Contents(database_) + Contents(log_) + Contents(receipt_);
    const absl::Status status = OpenSqliteStore(data_).status();
    EXPECT_TRUE(absl::IsDataLoss(status)) << status;
    EXPECT_EQ(OpenSqliteStore(data_).status().code(), status.code());
    EXPECT_TRUE(Contents(database_) + Contents(log_) + Contents(receipt_) == before);
    EXPECT_TRUE(absl::IsDataLoss(BackUp(data_, backup_)));
    std::string message(status.message());
    const std::string names = message.substr(message.find("remove:")) + " ";
    for (const fs::path& file : {database_, log_, receipt_, data_ / "grove.db-shm"}) {
      if (names.find(file.string() + " ") != std::string::npos) fs::remove(file);
    }
    return message;
  }

  void PlaceFormat1() {
    fs::create_directory(data_);
    fs::copy_file(GROVE_SOURCE_DIR "/tests/server/data/version1.db", database_);
  }

  int RestoreBackup() {
    store_ = nullptr;
    fs::remove_all(data_);
    fs::create_directory(data_);
    fs::rename(backup_, database_);
    return Open();
  }

  const fs::path root_ = NewRoot();
  const fs::path data_ = root_ / "data";
  const fs::path database_ = data_ / "grove.db";
  const fs::path log_ = data_ / "grove.db-wal";
  const fs::path receipt_ = data_ / "grove.receipt";
  const fs::path backup_ = root_ / "backup.db";
  std::unique_ptr<Store> store_;
  std::atomic<int> holds_ = 0;
};

TEST_F(StoreFilesTest, Format1GainsTheNewTablesAndKeepsItsRows) {
  PlaceFormat1();
  EXPECT_EQ(Open(), 1);
  const auto added = {Table::kValues, Table::kResources, Table::kRepeats};
  for (const Table table : added) EXPECT_TRUE(store_->Commit({{table, "key", "row"}}).ok());
  Kill();
  EXPECT_EQ(Open(), 1);
  for (const Table table : added) EXPECT_EQ(RowsOf(*store_, table), 1);
}

TEST_F(StoreFilesTest, Format1WithADamagedRowIsNotMigrated) {
  PlaceFormat1();
  Flip(database_, Contents(database_).find("bin is empty"));
  const std::string before = Contents(database_);
  EXPECT_THAT(OpenSqliteStore(data_).status().ToString(), HasSubstr("fails its checksum"));
  EXPECT_TRUE(Contents(database_) + Contents(log_) == before);
}

TEST_F(StoreFilesTest, ADatabaseCutToNothingIsRefused) {
  for (const int bytes : {0, 1}) {
    HoldAndKill(3);
    fs::resize_file(database_, bytes);
    EXPECT_THAT(RefusalThenAccept(), HasSubstr("every tree and Pause is lost"));
    Put(database_, std::string(bytes, 'S'));  // And alone, as a failed copy leaves it.
    EXPECT_THAT(RefusalThenAccept(), HasSubstr("every tree and Pause is lost"));
    EXPECT_EQ(Open(), 0);
  }
}

TEST_F(StoreFilesTest, ADatabaseThatIsMissingAfterACleanStopIsRefused) {
  Open();
  Hold(3, 10);
  store_ = nullptr;
  fs::remove(database_);
  EXPECT_THAT(RefusalThenAccept(), HasSubstr("is missing"));
  EXPECT_EQ(Open(), 0);
}

TEST_F(StoreFilesTest, ALogThatLostItsLastCommitIsRefused) {
  HoldAndKill(3);
  fs::resize_file(log_, fs::file_size(log_) - 1);
  EXPECT_THAT(RefusalThenAccept(), HasSubstr("lost its last 1 of"));
  EXPECT_EQ(Open(), 2);
}

TEST_F(StoreFilesTest, ARemovedLogIsRefused) {
  HoldAndKill(3);
  fs::remove(log_);
  EXPECT_THAT(RefusalThenAccept(), HasSubstr("lost its last 3 of"));
  EXPECT_EQ(Open(), 0);
}

TEST_F(StoreFilesTest, ADamagedLogIsRefusedEvenWithNoReceipt) {
  for (const size_t offset : {0, 17, 30, 42, 5000, 30'000}) {
    HoldAndKill(5);
    Flip(log_, offset);
    fs::remove(receipt_);
    EXPECT_THAT(RefusalThenAccept(), HasSubstr("grove.db-wal is damaged")) << offset;
    EXPECT_EQ(Open(), 0);
  }
}

TEST_F(StoreFilesTest, AnOlderDatabaseIsRefusedUnderTheLatestLog) {
  Open();
  const std::string older = Contents(database_);
  Hold(3, 12 << 20);  // Past a checkpoint.
  Hold(1, 10);
  Kill();
  EXPECT_EQ(Open(), 4);
  Kill();
  Put(database_, older);
  EXPECT_THAT(RefusalThenAccept(), HasSubstr("its log does not continue"));
  EXPECT_EQ(Open(), 0);
}

TEST_F(StoreFilesTest, AnOlderLogIsRefused) {
  HoldAndKill(1);
  const std::string older = Contents(log_);
  HoldAndKill(2);
  Put(log_, older);
  EXPECT_THAT(RefusalThenAccept(), HasSubstr("lost its last 2 of"));
}

TEST_F(StoreFilesTest, AnotherDatabaseInItsPlaceIsRefused) {
  EXPECT_TRUE(OpenSqliteStore(root_ / "other").value()->Commit({}).ok());
  Open();
  store_ = nullptr;
  Put(database_, Contents(root_ / "other/grove.db"));
  EXPECT_THAT(RefusalThenAccept(), HasSubstr("another database"));
}

TEST_F(StoreFilesTest, CommitsFailOnceAFileIsRemovedReplacedOrCut) {
  const std::function<void(const fs::path&)> harms[] = {
      [](const fs::path& file) { fs::remove(file); },
      [](const fs::path& file) { fs::resize_file(file, 1); },
      [](const fs::path& file) { fs::remove_all(file.parent_path()); },
      [&](const fs::path& file) {
        fs::copy_file(file, root_ / "copy");
        fs::rename(root_ / "copy", file);
      }};
  for (const fs::path& file : {database_, log_, receipt_}) {
    for (const auto& harm : harms) {
      fs::remove_all(data_);
      Open();
      Hold(1, 10);
      harm(file);
      EXPECT_THAT(Hold().ToString(), HasSubstr("while the server ran")) << file;
      EXPECT_FALSE(Hold().ok());
      store_ = nullptr;
    }
  }
}

TEST_F(StoreFilesTest, CommitsSucceedAgainOnceTheDirectoryIsMovedBack) {
  Open();
  fs::rename(data_, root_ / "aside");
  EXPECT_FALSE(Hold().ok());
  fs::rename(root_ / "aside", data_);
  EXPECT_TRUE(Hold().ok());
  EXPECT_EQ(Open(), 1);
}

TEST_F(StoreFilesTest, APowerCutThatLeavesTheReceiptBehindOrTornIsNoLoss) {
  HoldAndKill(1);
  const std::string behind = Contents(receipt_);
  std::string torn = behind;
  torn.at(35) = '9';
  for (const std::string& receipt : {behind, torn, std::string(), std::string(74, '\0')}) {
    HoldAndKill(1);
    Put(receipt_, receipt);
    EXPECT_EQ(Open(), holds_);
  }
}

TEST_F(StoreFilesTest, APowerCutThatTearsAnUnacknowledgedCommitIsNoLoss) {
  HoldAndKill(2);
  const std::string receipt = Contents(receipt_);
  const size_t acknowledged = fs::file_size(log_);
  HoldAndKill(1);
  Put(receipt_, receipt);
  Flip(log_, acknowledged + 100);
  EXPECT_EQ(Open(), 2);
}

TEST_F(StoreFilesTest, APowerCutThatLeavesOnePageOfACheckpointIsNoLoss) {
  Open();
  Hold(3, 50'000);
  Kill();
  fs::copy(data_, root_ / "checkpointed");
  EXPECT_TRUE(OpenSqliteStore(root_ / "checkpointed").value()->Commit({}).ok());
  const std::string first_page = Contents(root_ / "checkpointed/grove.db").substr(0, 4096);
  Put(database_, Contents(database_).replace(0, 4096, first_page));
  EXPECT_EQ(Open(), 3);
}

TEST_F(StoreFilesTest, ACreationThatWasCutShortBeginsAgain) {
  fs::create_directory(data_);
  Put(data_ / "grove.db.new", "SQLite for");
  EXPECT_EQ(Open(), 0);
  store_ = nullptr;
  fs::remove_all(data_);
  fs::create_directory(data_);
  Put(database_, "");  // As release 0.1 leaves it.
  Put(data_ / "grove.db-journal", "");
  EXPECT_EQ(Open(), 0);
}

// The child dies at its Nth write to any file of SQLite's, for each N until it gets to its end.
TEST_F(StoreFilesTest, AKillAtAnyWriteOfCreationMigrationOrCommitIsNoLoss) {
  static int writes_left = 0;
  for (const int old_holds : {0, 1}) {
    int ending = 1;
    int writes = 0;
    for (; ending != 0; ++writes) {
      store_ = nullptr;
      fs::remove_all(data_);
      if (old_holds > 0) PlaceFormat1();
      if (fork() == 0) {
        writes_left = writes;
        const auto write = +[](int file, const void* data, size_t size, off_t offset) {
          if (writes_left-- == 0) raise(SIGKILL);
          return pwrite(file, data, size, offset);
        };
        sqlite3_vfs* vfs = sqlite3_vfs_find(nullptr);
        for (const char* call : {"pwrite", "pwrite64"}) {
          vfs->xSetSystemCall(vfs, call, reinterpret_cast<sqlite3_syscall_ptr>(write));
        }
        _exit(OpenSqliteStore(data_).value()->Commit({{Table::kHolds, "new", ""}}).ok() ? 0 : 1);
      }
      wait(&ending);
      ASSERT_TRUE(ending == 0 || WTERMSIG(ending) == SIGKILL);
      EXPECT_GE(Open(), old_holds + (ending == 0 ? 1 : 0)) << writes;
      if (old_holds == 0) continue;
      EXPECT_EQ(RowsOf(*store_, Table::kRuns), 2) << writes;
      EXPECT_THAT(RunsInHistory(*store_), testing::ElementsAre("order-2", "order-1")) << writes;
    }
    EXPECT_GT(writes, 10);
  }
}

TEST_F(StoreFilesTest, ABackupHasTheHistory) {
  PlaceFormat1();
  Open();
  ASSERT_EQ(BackUp(data_, backup_), absl::OkStatus());
  RestoreBackup();
  EXPECT_THAT(RunsInHistory(*store_), testing::ElementsAre("order-2", "order-1"));
}

TEST_F(StoreFilesTest, ADamagedEntryFailsItsReadAndABackupButNoCommit) {
  Open();
  stored::HistoryEntry entry;
  entry.set_position(1);
  entry.mutable_event()->set_message("a long way off");
  ASSERT_EQ(store_->Commit({ChangeOf(entry)}), absl::OkStatus());
  store_ = nullptr;
  Flip(database_, Contents(database_).find("a long way off"));
  Open();
  const auto read = [&] { return (*store_->OpenHistory())->Read({.limit = 1}).status(); };
  EXPECT_THAT(read().ToString(), HasSubstr("fails its checksum"));
  EXPECT_TRUE(absl::IsDataLoss(BackUp(data_, backup_)));
  stored::HistoryUpkeep upkeep;
  upkeep.set_steps(1);
  upkeep.set_prune_through(1);
  EXPECT_EQ(store_->Commit({ChangeOf(upkeep)}), absl::OkStatus());
  EXPECT_EQ(read(), absl::OkStatus());
}

TEST_F(StoreFilesTest, ABackupOfABusyStoreHoldsOneMoment) {
  Open();
  Hold(20, 100'000);
  std::jthread busy([&](const std::stop_token& stop) {
    while (!stop.stop_requested()) Hold(1, 1000);
  });
  EXPECT_EQ(BackUp(data_, backup_), absl::OkStatus());
  busy = {};
  const int holds = RestoreBackup();
  EXPECT_GE(holds, 20);
  EXPECT_EQ(RowsOf(*store_, Table::kRuns), holds);
}

TEST_F(StoreFilesTest, ABackupAfterAKillHasWhatWasOnlyInTheLog) {
  HoldAndKill(3);
  EXPECT_EQ(BackUp(data_, backup_), absl::OkStatus());
  EXPECT_EQ(Open(), 3);
  EXPECT_EQ(RestoreBackup(), 3);
}

TEST_F(StoreFilesTest, ABackupThatFailsLeavesNoFileAndOverwritesNone) {
  EXPECT_THAT(BackUp(data_, backup_).ToString(), HasSubstr("there is no database"));
  EXPECT_TRUE(fs::is_empty(root_));
  HoldAndKill(1);
  EXPECT_THAT(BackUp(data_, root_ / "absent/b.db").ToString(), HasSubstr("No such file"));
  Put(backup_, "last week's");
  EXPECT_THAT(BackUp(data_, backup_).ToString(), HasSubstr("never overwrites"));
  EXPECT_EQ(Contents(backup_), "last week's");
}

}  // namespace
}  // namespace grove::store
