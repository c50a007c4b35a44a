#include "absl/strings/str_cat.h"
#include "tests/server/fleet_rig.h"

namespace grove::fleet {
namespace {

class NeighboursTest : public FleetTest {
 protected:
  static std::string Times(int count, const std::string& before, const std::string& after) {
    std::string text;
    for (int i = 0; i < count; ++i) absl::StrAppend(&text, before, i, after);
    return text;
  }

  size_t StoredBytes() {
    size_t bytes = 0;
    for (const auto table : {store::Table::kTrees, store::Table::kValues}) {
      for (const auto& row : store_.rows(table)) bytes += row.second.size();
    }
    return bytes;
  }

  FakeRobot& ConnectWithToken(const std::string& token) {
    robot_principal_ = std::make_shared<const Principal>(Principal{token});
    return Connect("Drive");
  }
};

TEST_F(NeighboursTest, AValueThatIsCopiedToManyKeysIsStoredOnceAndNoLongerThanNeeded) {
  Load("<Script code='" + Times(400, "k", " := big;") + "done := 1'/>",
       "values:{big:'" + std::string(100'000, 'x') + "'}");
  EXPECT_EQ(TickStatus(), v1::SUCCESS);
  ASSERT_LT(StoredBytes(), 200'000U);
  Restart();
  const auto board = Call(&Fleet::GetBlackboard);
  EXPECT_LT(board->ByteSizeLong(), size_t{9} << 20);
  EXPECT_TRUE(board->entries().rbegin()->too_large());
  EXPECT_EQ(Call(&Fleet::GetBlackboard, "keys:['k99']")
                ->values()
                .fields()
                .at("k99")
                .string_value()
                .size(),
            100'000U);
  Call(&Fleet::UnloadTree);
  EXPECT_EQ(StoredBytes(), 0U);
}

TEST_F(NeighboursTest, ALeafWhoseInputsArePastTheLimitFaultsAndNothingIsSent) {
  FakeRobot& robot = Connect("Drive");
  Launch("<Drive " + Times(250, "p", "='{big}' ") + "/>",
         "values:{big:'" + std::string(100'000, 'x') + "'}");
  ASSERT_LT(robot.bytes_heard, 1000U);
  EXPECT_THAT(Call(&Fleet::GetRun)->failure().message(), HasSubstr("--max-input-bytes"));
}

TEST_F(NeighboursTest, NodesThatHoardValuesFaultAndLoseThem) {
  limits_.node_bytes = 100'000;
  Restart();
  Load("<Script code='" + Times(20, "k", " := text .. 1;") + "done := 1'/>",
       "values:{text:'" + std::string(10'000, 'x') + "'}");
  EXPECT_THAT(Call(&Fleet::Tick)->fault().message(), HasSubstr("--max-node-bytes"));
  EXPECT_EQ(Call(&Fleet::GetBlackboard)->entries_size(), 1);
}

TEST_F(NeighboursTest, StoppingASiteComparesFewSelectorsHoweverManyPausesThereAre) {
  constexpr uint64_t kTrees = 50;
  for (uint64_t i = 0; i < kTrees; ++i) {
    Load("<Drive/>", "tree_id:'t" + std::to_string(i) + "',labels:{site:'north'}");
  }
  for (int i = 0; i < 200; ++i) {
    const std::string number = std::to_string(i);
    Call(&Fleet::Pause,
         absl::StrCat("hold_id:'aisle", number, "',selector:'site=north,aisle=", number, "'"));
  }
  const uint64_t before = fleet_->stats().selectors_compared;
  Call(&Fleet::Pause, "hold_id:'fire',selector:'site=north'");
  Call(&Fleet::Halt, "selector:'site=north'");
  Call(&Fleet::Resume, "hold_id:'fire',tree_id:''");
  EXPECT_LE(fleet_->stats().selectors_compared - before, 10 * kTrees);
}

TEST_F(NeighboursTest, APauseOfManyTreesHaltsTheMovingFirstAndLetsOthersIn) {
  FakeRobot& robot = Connect("Drive", "selector:'*'");
  for (int i = 0; i < 20; ++i) Load("<Drive/>", "tree_id:'a" + std::to_string(i) + "'");
  Launch("<Drive/>");
  stopwatch_step_ = kSlice / 8;
  const auto pause = Call(&Fleet::Pause, "hold_id:'fire',selector:'*',wait:'0s'");
  ASSERT_FALSE(pause.ready());
  Call(&Fleet::Run, "tree_id:'a9'");
  while (robot.commands.size() < 2) RunDisk();
  EXPECT_LT(fleet_->stats().trees_by_state[v1::Tree::HELD], 20);
  Advance(1ms);
  EXPECT_EQ(pause->trees_size(), 21);
  EXPECT_THAT(robot.Heard(), ElementsAre("start Drive", "halt Drive"));
}

TEST_F(NeighboursTest, TheReplyToAPauseOfManyTreesIsWrittenASliceAtATime) {
  for (int i = 0; i < 100; ++i) Load("<Drive/>", "tree_id:'a" + std::to_string(i) + "'");
  stopwatch_step_ = kSlice;
  const auto pause = Call(&Fleet::Pause, "hold_id:'fire',selector:'*'");
  const auto commands = [&] { return fleet_->stats().events_by_kind[v1::Event::COMMAND]; };
  while (commands() < 100) RunDisk();
  for (int i = 0; i < 3; ++i) RunDisk();
  EXPECT_FALSE(pause.ready());
  Advance(1ms);
  EXPECT_TRUE(pause->confirmed());
  EXPECT_EQ(pause->trees_size(), 100);
}

TEST_F(NeighboursTest, ACrowdOfWatchersSharesOneQueueOfEvents) {
  Load("<Sequence>" + Times(100, "<AlwaysSuccess name='", "'/>") + "</Sequence>");
  v1::WatchRequest request;
  request.set_tree_id("t");
  for (StreamId stream = 1000; stream < 1250; ++stream) {
    ASSERT_EQ(fleet_->OpenWatch(stream, request), absl::OkStatus());
    fleet_->PullWatch(stream);
  }
  TickStatus();
  EXPECT_LT(fleet_->stats().watch_events_queued, 110U);
  EXPECT_GT(fleet_->PullWatch(1249)->events_size(), 100);
}

TEST_F(NeighboursTest, AnIdleWatchGetsOnlyItsCursorNowAndThen) {
  v1::WatchRequest request;
  request.set_selector("*");
  ASSERT_EQ(fleet_->OpenWatch(1000, request), absl::OkStatus());
  fleet_->PullWatch(1000);
  Advance(19s);
  EXPECT_FALSE(fleet_->PullWatch(1000));
  Advance(1s);
  ASSERT_THAT(draining_, ElementsAre(1000));
  v1::WatchResponse message = *fleet_->PullWatch(1000);
  EXPECT_NE(message.cursor(), "");
  message.clear_cursor();
  EXPECT_EQ(message.ByteSizeLong(), 0U);
}

TEST_F(NeighboursTest, ATokenThatFillsTheExecutorsGivesWayToAnother) {
  limits_.executors = 4;
  Restart();
  for (int i = 0; i < 4; ++i) ConnectWithToken("greedy");
  EXPECT_EQ(ConnectWithToken("greedy").closed.code(), Code::kResourceExhausted);
  EXPECT_EQ(ConnectWithToken("modest").closed, absl::OkStatus());
  EXPECT_EQ(Call(&Fleet::ListExecutors)->executors_size(), 4);
}

TEST_F(NeighboursTest, ARobotCannotMakeUpMoreTreesThanTheLimit) {
  limits_.trees = 10;
  Restart();
  FakeRobot& robot = Connect("Drive", "selector:'*'");
  const StreamId feed = OpenFeed();
  std::vector<v1::Report> strays(100);
  for (size_t i = 0; i < strays.size(); ++i) {
    const std::string id = "tree_id:'ghost" + std::to_string(i) + "'";
    FromJson("execution_id:'e',state:'RUNNING'," + id, strays[i]);
    FeedReading(feed, "values:{x:1}," + id);
  }
  Reconnect(robot, strays);
  ASSERT_EQ(robot.closed.code(), Code::kResourceExhausted);
  for (v1::Report& stray : strays) stray.set_state(v1::Report::HALTED);
  Reconnect(robot, strays);
  EXPECT_EQ(robot.acknowledged.size(), strays.size());
  EXPECT_EQ(fleet_->footprint().stations, 0U);
  EXPECT_EQ(fleet_->footprint().early_trees, 10U);
}

TEST_F(NeighboursTest, ARobotThatFillsItsKeysKeepsNoOneElsesOut) {
  limits_.keys = 2;
  Restart();
  Load("<Drive/>");
  const StreamId own = OpenFeed("", {"r1"});
  FeedReading(own, "values:{a:1,b:2}");
  EXPECT_EQ(FeedReading(own, "values:{c:3}").rejected_size(), 1);
  Restart();
  EXPECT_EQ(Call(&Fleet::SetBlackboard, "selector:'*',values:{alarm:true}").error(), "");
  EXPECT_THAT(FeedReading(OpenFeed("", {"site"}), "selector:'*',values:{smoke:1}").rejected(),
              IsEmpty());
  EXPECT_EQ(FeedReading(OpenFeed("", {"r1"}), "values:{c:3}").rejected_size(), 1);
}

TEST_F(NeighboursTest, NothingWaitsForACallerThatHasGone) {
  Launch("<Drive/>");
  const auto run = Call(&Fleet::GetRun, "wait:'600s'");
  fleet_->Abandon(last_call_);
  EXPECT_EQ(fleet_->footprint().waits, 0U);
  Call(&Fleet::Halt);
  EXPECT_FALSE(run.ready());
}

}  // namespace
}  // namespace grove::fleet
