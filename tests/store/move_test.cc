// Moves between a data directory and PostgreSQL.

#include "server/store/move.h"

#include <sqlite3.h>

#include <fstream>
#include <thread>

#include "server/store/backup.h"
#include "server/store/data_directory.h"
#include "server/store/sqlite_store.h"
#include "tests/store/stores.h"

namespace grove::store {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;

class MoveTest : public testing::Test {
 protected:
  // More than one write's worth in both the state and the history.
  static void Fill(Store& store, const std::string& fleet) {
    Batch batch;
    for (int table = 0; table < static_cast<int>(Table::kHistory); ++table) {
      batch.push_back({static_cast<Table>(table), "", ""});
      batch.push_back({static_cast<Table>(table), fleet, std::string(300'000, fleet[0])});
    }
    for (HistoryPosition position = 1; position <= 600; position += 2) {
      stored::HistoryEntry event = EventEntry(position, fleet + std::to_string(position % 3));
      event.mutable_event()->set_message(std::string(10'000, 'm'));
      batch.push_back(ChangeOf(event));
      batch.push_back(ChangeOf(RunEntry(position + 1, "x", v1::RunRecord::FAILED)));
    }
    ASSERT_EQ(store.Commit(batch), absl::OkStatus());
  }

  static std::string Everything(Store& store, const std::string& fleet) {
    std::string text;
    for (int table = 0; table < static_cast<int>(Table::kHistory); ++table) {
      for (const auto& row : RowsIn(store, static_cast<Table>(table))) {
        text += std::to_string(table) + row.first + "=" + row.second;
      }
    }
    const auto reader = store.OpenHistory().value();
    for (const HistoryQuery& query :
         {HistoryQuery(), HistoryQuery{.since_ns = 580 * kSecond, .limit = 20},
          HistoryQuery{.tree_id = fleet + "1", .limit = 20},
          HistoryQuery{.kind = HistoryQuery::Kind::kRuns, .limit = 1000}}) {
      text += TextOf(reader->Read(query).value());
    }
    return text;
  }

  std::unique_ptr<Store> Open(const fs::path& data_dir, const std::string& fleet = kDefaultFleet) {
    return OpenSqliteStore(FleetDirectory(data_dir, fleet)).value();
  }

  void FillSource() {
    for (const char* fleet : {kDefaultFleet, "north"}) {
      const auto store = Open(source_, fleet);
      Fill(*store, fleet);
      contents_[fleet] = Everything(*store, fleet);
    }
  }

  void ExpectWhole(const fs::path& data_dir) {
    Open(data_dir);
    EXPECT_THAT(FleetsIn(data_dir).value(), testing::ElementsAre(kDefaultFleet, "north"));
    for (const auto& fleet : contents_) {
      EXPECT_TRUE(Everything(*Open(data_dir, fleet.first), fleet.first) == fleet.second)
          << fleet.first;
    }
  }

  std::string MoveIn() { return Outcome(MoveToPostgres(source_, server_.url())); }
  std::string MoveOut() { return Outcome(MoveFromPostgres(server_.url(), target_)); }
  static std::string Outcome(const absl::StatusOr<std::string>& result) {
    return result.ok() ? *result : result.status().ToString();
  }
  static std::string Refusal(const fs::path& data_dir) {
    return OpenSqliteStore(data_dir).status().ToString();
  }

  // The next commit that marks the database as moved fails.
  void SpoilTheCommit() {
    server_.Sql(
        "CREATE FUNCTION grove.spoil() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE ''no''; "
        "END';"
        "CREATE CONSTRAINT TRIGGER spoil AFTER UPDATE ON grove.format INITIALLY DEFERRED"
        " FOR EACH ROW EXECUTE FUNCTION grove.spoil()");
  }

  e2e::PostgresServer& server_ = EmptyPostgres();
  e2e::TempDir root_;
  const fs::path source_ = root_.Path("source");
  const fs::path target_ = root_.Path("new/target");
  std::map<std::string, std::string> contents_;
};

TEST_F(MoveTest, EveryFleetGoesThereAndBackWholeAndNoStaleCopyIsServed) {
  FillSource();
  EXPECT_THAT(MoveIn(), HasSubstr("moved 2 fleets, 4 trees and 1200 entries of history from"));
  EXPECT_THAT(Refusal(source_), HasSubstr("was moved to the PostgreSQL"));
  EXPECT_THAT(MoveIn(), HasSubstr("was moved to the PostgreSQL"));
  EXPECT_FALSE(BackUp(source_, root_.Path("backup")).ok());
  const auto postgres = OpenPatiently(server_.url());
  std::unique_ptr<Store> store;
  for (const auto& fleet : contents_) {
    store = postgres->OpenFleet(fleet.first, Seize(*postgres, fleet.first));
    EXPECT_TRUE(Everything(*store, fleet.first) == fleet.second) << fleet.first;
  }

  EXPECT_THAT(Outcome(MoveFromPostgres(server_.url(), source_)), HasSubstr("never overwrites"));
  EXPECT_THAT(MoveOut(), HasSubstr("moved 2 fleets, 4 trees and 1200 entries of history from"));
  ExpectWhole(target_);
  for (const absl::Status& status :
       {Postgres::Open(server_.url(), e2e::kPatience).status(), store->Commit({}),
        MoveFromPostgres(server_.url(), root_.Path("other")).status(),
        MoveToPostgres(target_, server_.url()).status()}) {
    EXPECT_THAT(status.ToString(), HasSubstr("was moved to a data directory"));
  }
}

TEST_F(MoveTest, ADatabaseWithStateIsRefusedButOneThatAServerOnlyStartedOnIsNot) {
  FillSource();
  const auto postgres = OpenPatiently(server_.url());
  const auto frozen = postgres->OpenFleet(kDefaultFleet, Seize(*postgres, kDefaultFleet));
  ASSERT_EQ(frozen->Commit({{Table::kHolds, "fire", ""}}), absl::OkStatus());
  EXPECT_THAT(MoveIn(), HasSubstr("has state of its own"));
  ExpectWhole(source_);
  ASSERT_EQ(frozen->Commit({{Table::kHolds, "fire"},
                            {Table::kClock, "stale", ""},
                            ChangeOf(stored::HistoryUpkeep())}),
            absl::OkStatus());
  EXPECT_THAT(MoveIn(), HasSubstr("moved 2 fleets"));
  EXPECT_TRUE(absl::IsAborted(frozen->Commit({})));
  EXPECT_THAT(MoveOut(), HasSubstr("moved 2 fleets"));
  ExpectWhole(target_);
}

TEST_F(MoveTest, ALivingServerOnEitherSideStopsAMoveButADeadOneDoesNot) {
  EXPECT_THAT(MoveIn(), HasSubstr("cannot open"));
  fs::create_directory(source_);
  EXPECT_THAT(MoveIn(), HasSubstr("there is no database"));
  {
    const auto in_use = Open(source_);
    EXPECT_THAT(MoveIn(), HasSubstr("another grove-server"));
  }
  const auto directory = OpenPatiently(server_.url())->OpenDirectory();
  Errand errand = {.self = {.id = "a", .address = "a:1", .lease = 30s}, .joins = true};
  const auto beat = [&] {
    ++errand.self.beat;
    EXPECT_EQ(directory->Exchange(errand, e2e::kPatience).status(), absl::OkStatus());
  };
  beat();
  {
    const std::jthread living([&](const std::stop_token& stop) {
      for (; !stop.stop_requested(); std::this_thread::sleep_for(20ms)) beat();
    });
    EXPECT_THAT(MoveIn(), HasSubstr("stop them all first (a:1)"));
    EXPECT_THAT(MoveOut(), HasSubstr("stop them all first (a:1)"));
  }
  errand.self.lease = 100ms;
  beat();
  EXPECT_THAT(MoveIn(), HasSubstr("moved 1 fleet, 0 trees"));
}

TEST_F(MoveTest, DamageInTheLastFleetLeavesBothSidesAsTheyWere) {
  FillSource();
  const auto flip = [&] {
    sqlite3* db = nullptr;
    sqlite3_open((source_ / "fleets/north/grove.db").c_str(), &db);
    sqlite3_exec(db, "UPDATE history SET checksum = ~checksum WHERE position = 600", {}, {}, {});
    sqlite3_close(db);
  };
  flip();
  EXPECT_THAT(MoveIn(), HasSubstr("fails its checksum"));
  EXPECT_EQ(server_.Sql("TABLE grove.fleets"), "");
  flip();
  ExpectWhole(source_);

  EXPECT_THAT(MoveIn(), HasSubstr("moved 2 fleets"));
  server_.Sql("UPDATE grove.history SET value = 'x' WHERE place = 600");
  EXPECT_THAT(MoveOut(), HasSubstr("fails its checksum"));
  EXPECT_TRUE(fs::is_empty(target_));
  OpenPatiently(server_.url());
}

TEST_F(MoveTest, AMoveWhoseCommitFailedServesNoDirectoryUntilItIsRunAgain) {
  FillSource();
  OpenPatiently(server_.url());
  for (const bool in : {true, false}) {
    SpoilTheCommit();
    EXPECT_THAT(in ? MoveIn() : MoveOut(), HasSubstr("run the same command again"));
    EXPECT_THAT(Refusal(in ? source_ : target_), HasSubstr("a move was cut short"));
    server_.Sql("DROP FUNCTION grove.spoil CASCADE");
    EXPECT_THAT(in ? MoveIn() : MoveOut(), HasSubstr("moved 2 fleets"));
  }
  ExpectWhole(target_);
}

TEST_F(MoveTest, AMoveThatWasKilledAfterItsCommitIsOnlyFinished) {
  FillSource();
  MoveIn();
  fs::rename(source_ / "grove.moved", source_ / "grove.moving-out");
  EXPECT_THAT(MoveIn(), HasSubstr("moved the state"));
  MoveOut();
  std::ofstream(target_ / "grove.moving-in") << server_.Sql("SELECT moved_out FROM grove.format");
  EXPECT_THAT(MoveOut(), HasSubstr("moved the state"));
  ExpectWhole(target_);
}

TEST_F(MoveTest, ABackupHasEveryFleetWhetherItIsServedOrMoved) {
  FillSource();
  fs::create_directories(source_ / "fleets/never-made");
  fs::create_directories(target_);
  {
    const auto in_use = Open(source_, "north");
    ASSERT_EQ(BackUp(source_, target_ / "grove.db"), absl::OkStatus());
  }
  EXPECT_EQ(std::distance(fs::directory_iterator(target_), {}), 1);
  fs::copy(target_, root_.Path("moved"));
  fs::copy(target_, root_.Path("mixed"));
  fs::create_directories(target_ / "fleets.new/north");
  std::ofstream(target_ / "fleets.new/north/grove.db") << "cut short by a crash";
  ExpectWhole(target_);
  ExpectWhole(target_);

  Open(root_.Path("mixed"), "south");
  EXPECT_THAT(Refusal(root_.Path("mixed")), HasSubstr("restore a backup in an empty directory"));
  EXPECT_THAT(Outcome(MoveToPostgres(root_.Path("moved"), server_.url())), HasSubstr("2 fleets"));
  fs::remove(source_ / "fleets/north/grove.db");
  EXPECT_TRUE(absl::IsDataLoss(BackUp(source_, root_.Path("partial"))));
}

}  // namespace
}  // namespace grove::store
