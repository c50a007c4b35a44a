#include "tests/server/fleet_rig.h"

namespace grove::fleet {
namespace {

// Runs "a" to "d" have each counted once, and only "a" has failed. The tree keeps two records.
class OldRunsTest : public FleetTest {
 protected:
  static constexpr const char* kCounting =
      "<Sequence><Script code='count += 1'/><ScriptCondition code='count > 1'/></Sequence>";

  OldRunsTest() {
    limits_.runs = 2;
    Restart();
    Load(kCounting, "values:{count:0},labels:{site:'north'}");
    for (const char* id : {"a", "b", "c", "d"}) {
      Advance(1s);
      Call(&Fleet::Run, "run_id:'" + std::string(id) + "'");
    }
  }

  // Of every page.
  std::string Ids(const std::string& json) {
    std::string ids;
    std::string token;
    do {
      const auto page = Call(&Fleet::SearchRuns, json + ",page_token:'" + token + "'");
      for (const v1::RunRecord& run : page->runs()) ids += run.run_id();
      token = page->next_page_token();
    } while (!token.empty());
    return ids;
  }
};

TEST_F(OldRunsTest, ARetryReturnsItsOutcomeAndMovesNothing) {
  Load(kCounting, "replace:true,values:{count:4}");
  Restart();
  EXPECT_EQ(Call(&Fleet::Run, "run_id:'a',values:{x:1}")->state(), v1::RunRecord::FAILED);
  EXPECT_EQ(TickStatus("run_id:'b',values:{x:1}"), v1::SUCCESS);
  EXPECT_EQ(Call(&Fleet::GetRun, "run_id:'a'")->state(), v1::RunRecord::FAILED);
  EXPECT_EQ(ValueOf("count") + ValueOf("x"), "4none");
  const auto batch =
      Call(&Fleet::BatchTick, "ticks:[{tree_id:'t',run_id:'a'},{tree_id:'t',run_id:'new'}]");
  EXPECT_EQ(batch->results(0).status(), v1::FAILURE);
  EXPECT_EQ(batch->results(1).status(), v1::SUCCESS);
  EXPECT_EQ(ValueOf("count"), "5");
  EXPECT_EQ(Call(&Fleet::GetRun, "run_id:'never'").code(), Code::kNotFound);
}

TEST_F(OldRunsTest, AnUnloadFreesTheIdsAndKeepsTheRecords) {
  Call(&Fleet::UnloadTree);
  EXPECT_EQ(Call(&Fleet::GetRun, "run_id:'a'").code(), Code::kNotFound);
  EXPECT_EQ(Call(&Fleet::SearchRuns).code(), Code::kNotFound);
  EXPECT_EQ(Call(&Fleet::GetRun, "run_id:'a',include_unloaded:true")->state(),
            v1::RunRecord::FAILED);
  Load(kCounting, "values:{count:1}");
  for (const char* run : {"run_id:'x'", "run_id:'y'", "run_id:'z'"}) TickStatus(run);
  Restart();
  EXPECT_EQ(TickStatus("run_id:'a'"), v1::SUCCESS);
  EXPECT_EQ(Ids("page_size:0"), "azyx");
  EXPECT_EQ(Ids("include_unloaded:true,page_size:3"), "azyxdcba");
}

TEST_F(OldRunsTest, ListsReachBeyondTheRecordsInMemoryWithEachFilter) {
  for (int run = 0; run < 3; ++run) TickStatus();
  for (const std::string scope : {"tree_id:'t'", "selector:'site=north'"}) {
    for (const char* size : {"1", "2", "100"}) {
      EXPECT_EQ(Ids(scope + ",page_size:" + size), "#7#6#5dcba");
    }
    EXPECT_EQ(Ids(scope + ",state:'FAILED'"), "a");
    EXPECT_EQ(Ids(scope + ",since:'1970-01-01T00:00:02Z',page_size:2"), "#7#6#5dcb");
    EXPECT_EQ(Ids(scope + ",revision:'another'"), "");
  }
  EXPECT_EQ(Ids("selector:'site=south'"), "");
}

TEST_F(OldRunsTest, AQueuedRunIsListedOnceAndItsCancellationIsRemembered) {
  FakeRobot& robot = Connect("Pick");
  Load("<Pick/>", "replace:true,labels:{site:'north'}");
  for (const std::string id : {"w", "x", "y", "z"}) {
    Call(&Fleet::Run, "if_busy:'QUEUE',run_id:'" + id + "'");
  }
  Call(&Fleet::Halt, "run_id:'y'");
  EXPECT_EQ(Ids("selector:'*',state:'QUEUED'"), "zx");
  for (int run = 0; run < 3; ++run) Finish(robot, "Pick");
  EXPECT_EQ(Ids("selector:'*'"), "zxywdcba");
  EXPECT_EQ(Ids("page_size:3"), "zxywdcba");
  EXPECT_EQ(Call(&Fleet::Run, "run_id:'y'")->state(), v1::RunRecord::CANCELLED);
  const std::string revision = Call(&Fleet::GetTree)->revision();
  EXPECT_EQ(Ids("revision:'" + revision + "'"), "zxw");
  const Outcomes& outcomes = fleet_->stats().outcomes;
  EXPECT_EQ(outcomes.by_revision.at(revision).runs_by_state[v1::RunRecord::SUCCEEDED], 3U);
  EXPECT_TRUE(outcomes.by_leaf.contains("Pick"));
}

TEST_F(OldRunsTest, ARunThatLeftMemoryBeforeItWasStoredIsStillKnown) {
  disk_stalled_ = true;
  for (const char* run : {"run_id:'x'", "run_id:'y'", "run_id:'z'"}) Call(&Fleet::Tick, run);
  const auto retry = Call(&Fleet::Tick, "run_id:'x'");
  disk_stalled_ = false;
  RunDisk();
  EXPECT_EQ(retry->status(), v1::SUCCESS);
  EXPECT_EQ(ValueOf("count"), "7");
}

TEST_F(OldRunsTest, ARunThatCameAndWentDuringItsRetrysLookUpRunsOnce) {
  reads_stalled_ = true;
  for (const char* run : {"run_id:'x'", "run_id:'y'", "run_id:'z'", "run_id:'x'"}) {
    Call(&Fleet::Tick, run);
  }
  reads_stalled_ = false;
  RunDisk();
  EXPECT_EQ(ValueOf("count"), "7");
}

TEST_F(OldRunsTest, ACallerWhoLeavesDuringTheLookUpBeginsNothing) {
  reads_stalled_ = true;
  Call(&Fleet::Run, "run_id:'x'");
  fleet_->Abandon(last_call_);
  reads_stalled_ = false;
  RunDisk();
  EXPECT_EQ(ValueOf("count"), "4");
  EXPECT_EQ(fleet_->footprint().waits, 0U);
}

TEST_F(OldRunsTest, ATreeThatHasAllItsRecordsReadsNoHistory) {
  Load("<AlwaysSuccess/>", "tree_id:'u'");
  reads_stalled_ = true;
  EXPECT_EQ(TickStatus("tree_id:'u',run_id:'a'"), v1::SUCCESS);
  EXPECT_EQ(Ids("tree_id:'u'"), "a");
}

}  // namespace
}  // namespace grove::fleet
