#include "server/store/sqlite_store.h"

#include <sqlite3.h>
#include <sys/resource.h>

#include <csignal>
#include <cstdlib>
#include <fstream>
#include <iterator>

#include "tests/server/fleet_rig.h"

namespace grove::fleet {
namespace {

class SqliteStoreTest : public FleetTest {
 protected:
  SqliteStoreTest() {
    std::string pattern = testing::TempDir() + "grove-store-XXXXXX";
    directory_ = mkdtemp(pattern.data());
    database_ = directory_ / "grove.db";
  }
  ~SqliteStoreTest() override { std::filesystem::remove_all(directory_); }

  void Open() {
    sqlite_ = nullptr;
    sqlite_ = store::OpenSqliteStore(directory_).value();
    disk_ = sqlite_.get();
    Restart();
  }

  void MakeDatabase() {
    Open();
    Load("<Drive/>", "values:{goal:'loading bay'}");
    sqlite_ = nullptr;
  }

  std::string Bytes() const {
    std::ifstream file(database_, std::ios::binary);
    return {std::istreambuf_iterator<char>(file), {}};
  }
  void Overwrite(const std::string& bytes) { std::ofstream(database_, std::ios::binary) << bytes; }

  void Execute(const char* sql) {
    sqlite3* db = nullptr;
    sqlite3_open(database_.c_str(), &db);
    EXPECT_EQ(sqlite3_exec(db, sql, nullptr, nullptr, nullptr), SQLITE_OK);
    sqlite3_close(db);
  }

  // Why the database is refused, having checked that it is left as it was.
  std::string Refusal() {
    const std::string before = Bytes();
    absl::Status status;
    {
      const auto store = store::OpenSqliteStore(directory_);
      Fleet fleet(*this, {}, true, 1);
      status = store.ok() ? fleet.Restore(**store, {}) : store.status();
    }
    EXPECT_TRUE(Bytes() == before);
    return status.ToString();
  }

  std::filesystem::path directory_;
  std::filesystem::path database_;
  std::unique_ptr<store::Store> sqlite_;
};

TEST_F(SqliteStoreTest, ASecondServerIsRefusedUntilTheFirstHasGone) {
  Open();
  EXPECT_THAT(store::OpenSqliteStore(directory_).status().ToString(),
              HasSubstr("another grove-server"));
  sqlite_ = nullptr;
  EXPECT_TRUE(store::OpenSqliteStore(directory_).ok());
}

TEST_F(SqliteStoreTest, ANewerDatabaseIsRefusedAndLeftUntouched) {
  MakeDatabase();
  Execute("PRAGMA user_version = 1000");
  EXPECT_THAT(Refusal(), HasSubstr("format version 1000, newer than"));
}

TEST_F(SqliteStoreTest, AnotherProgramsDatabaseIsRefusedAndLeftUntouched) {
  Execute("CREATE TABLE recipes (name)");
  EXPECT_THAT(Refusal(), HasSubstr("not a Grove database"));
}

TEST_F(SqliteStoreTest, ADamagedDatabaseIsRefusedAndLeftUntouched) {
  MakeDatabase();
  const std::string whole = Bytes();
  std::string flipped = whole;
  flipped.at(flipped.find("loading bay")) = 'L';
  for (const std::string& damaged :
       {flipped, whole.substr(0, whole.size() / 2), std::string(5000, 'x')}) {
    Overwrite(damaged);
    EXPECT_THAT(Refusal(), HasSubstr("is damaged"));
  }
}

TEST_F(SqliteStoreTest, ADatabaseThatLacksATreesXmlIsRefused) {
  MakeDatabase();
  Execute("DELETE FROM sources");
  EXPECT_THAT(Refusal(), HasSubstr("its XML is missing"));
}

TEST_F(SqliteStoreTest, WritesFailWhileTheDiskIsFullAndNothingIsLostAfterwards) {
  Open();
  Load("<Drive/>");
  rlimit before{};
  getrlimit(RLIMIT_FSIZE, &before);
  const rlimit full = {1, before.rlim_max};
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  setrlimit(RLIMIT_FSIZE, &full);
  const Code code = Call(&Fleet::SetBlackboard, "values:{x:1}").code();
  setrlimit(RLIMIT_FSIZE, &before);
  std::signal(SIGXFSZ, handler);
  EXPECT_EQ(code, Code::kUnavailable);

  Advance(500ms);
  Set("y:2");
  Open();
  EXPECT_EQ(ValueOf("x") + ValueOf("y"), "12");
}

// version1.db was left by a server with data/version1.xml in mid-run, and must never be made again:
// "order-1" had failed, and "order-2" had picked two of its three shelves and was picking the third
// when a Pause, "inspection", reached it. Its halt was not yet confirmed.
TEST_F(SqliteStoreTest, AVersion1MissionInMidRunOpensAndFinishes) {
  std::filesystem::copy_file(GROVE_SOURCE_DIR "/tests/server/data/version1.db", database_);
  Open();
  EXPECT_EQ(Call(&Fleet::GetRun, "run_id:'order-1'")->failure().message(), "bin is empty");
  EXPECT_EQ(Call(&Fleet::ListTrees, "selector:'site=north'")->trees_size(), 1);
  EXPECT_EQ(ValueOf("picked"), "2");
  EXPECT_EQ(ValueOf("Clear"), "none");
  EXPECT_THAT(Waits(), ElementsAre(WaitingFor::PAUSE, WaitingFor::EXPIRED_VALUE,
                                   WaitingFor::HALT_CONFIRMATION));

  FakeRobot& robot = Connect("Pick:RESUME Deliver", "executor_id:'arm'");
  Advance(2s);
  Reconnect(robot);
  Set("Clear:true", "ttl:'60s'");
  Call(&Fleet::Resume, "hold_id:'inspection',tree_id:''");
  const v1::StartAction& pick = robot.last_start.at("Pick");
  EXPECT_EQ(pick.inputs().fields().at("shelf").string_value(), "C");
  EXPECT_EQ(pick.resumes_progress().fields().at("reach").number_value(), 0.5);
  Finish(robot, "Pick");
  Advance(100ms);
  Finish(robot, "Deliver");
  EXPECT_THAT(robot.Heard(), ElementsAre("start Pick", "start Deliver"));
  EXPECT_EQ(Call(&Fleet::GetRun, "run_id:'order-2'")->state(), v1::RunRecord::SUCCEEDED);
  EXPECT_EQ(ValueOf("picked"), "3");
  const auto runs = Call(&Fleet::SearchRuns, "selector:'site=north'");
  ASSERT_EQ(runs->runs_size(), 2);
  EXPECT_EQ(runs->runs(0).state(), v1::RunRecord::SUCCEEDED);
  EXPECT_EQ(runs->runs(1).failure().message(), "bin is empty");
}

}  // namespace
}  // namespace grove::fleet
