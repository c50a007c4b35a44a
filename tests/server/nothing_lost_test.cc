#include "server/store/stored.pb.h"
#include "tests/server/fleet_rig.h"

namespace grove::fleet {
namespace {

using NothingLostTest = FleetTest;

TEST_F(NothingLostTest, ABatchThatIsCutStoresThePauseBeforeAnyTreeThatItHalted) {
  FakeRobot& robot = Connect("Drive:RESUME");
  Launch("<Drive/>");
  disk_stalled_ = true;
  Set("speed:1");
  for (int i = 0; i < 300; ++i) TryLoad("<Dock/>", "tree_id:'u" + std::to_string(i) + "'");
  Call(&Fleet::Pause, "hold_id:'fire'");
  ASSERT_EQ(store_.Commit(*fleet_->TakeBatch()), absl::OkStatus());
  Restart();
  Reconnect(robot, {ReportOf(robot, "Drive", "state:'HALTED',halt_requested:true")});
  EXPECT_THAT(robot.Heard(), ElementsAre("start Drive", "halt Drive"));
}

TEST_F(NothingLostTest, AFaultInATimersHaltOutlivesACrash) {
  Load(
      "<ForceSuccess><Timeout msec='100'><Sleep msec='900' _onHalted='x := list + 1'/></Timeout>"
      "</ForceSuccess>",
      "values:{list:[1]}");
  TickStatus();
  Advance(100ms);
  Restart();
  EXPECT_EQ(TickStatus(), v1::FAILURE);
  EXPECT_EQ(RunState(), v1::RunRecord::FAULTED);
}

TEST_F(NothingLostTest, AStoredSourceThatDoesNotCompileHoldsThatTreeAlone) {
  FakeRobot& robot = Connect("Drive", "selector:'*'");
  Launch("<Drive/>", "values:{goal:'dock'}");
  stored::Source broken;
  broken.set_xml("<Sequence>");
  broken.set_name("tree.xml");
  store_.rows(store::Table::kSources).begin()->second = broken.SerializeAsString();
  Load("<AlwaysSuccess/>", "tree_id:'u'");
  ASSERT_NO_FATAL_FAILURE(Restart());
  Reconnect(robot, {ReportOf(robot, "Drive", "state:'RUNNING'")});
  ConfirmHalt(robot, "Drive");
  EXPECT_THAT(robot.Heard(), ElementsAre("start Drive", "halt Drive"));
  EXPECT_EQ(TickStatus("tree_id:'u'"), v1::SUCCESS);
  EXPECT_EQ(RunState(), v1::RunRecord::FAULTED);

  Restart();
  EXPECT_EQ(TickStatus("run_id:'held'"), v1::RUNNING);
  EXPECT_THAT(Call(&Fleet::GetTree)->waiting_for(0).message(), HasSubstr("does not compile"));
  Load("<Dock/>", "replace:true");
  EXPECT_EQ(Call(&Fleet::GetTree)->state(), v1::Tree::READY);
  EXPECT_EQ(ValueOf("goal"), "\"dock\"");
}

TEST_F(NothingLostTest, ReplaceKeepsAKeyThatAClientSeededAndAScriptThenWrote) {
  Load("<Script code='count += 1'/>", "values:{count:1}");
  TickStatus();
  Restart();
  Load("<Drive/>", "replace:true");
  Restart();
  Load("<Dock/>", "replace:true");
  EXPECT_EQ(ValueOf("count"), "2");
}

TEST_F(NothingLostTest, ARepeatedReadingLeavesWhatAnotherHasWrittenSince) {
  Load("<Drive/>");
  Advance(2s);
  Set("mode:'manual',speed:1");
  const StreamId feed = OpenFeed();
  FeedReading(feed, "values:{mode:'auto',range:3},taken_at:'1s',repeated:true");
  EXPECT_EQ(ValueOf("mode"), "\"manual\"");
  EXPECT_EQ(ValueOf("range"), "3");

  // Taken while the server was down, and so after that write.
  unix_time_ = 62s;
  Restart();
  FeedReading(OpenFeed(), "values:{speed:2},taken_at:'-30s',repeated:true");
  FeedReading(OpenFeed(), "values:{mode:'auto'},taken_at:'-61s',repeated:true");
  EXPECT_EQ(ValueOf("speed"), "2");
  EXPECT_EQ(ValueOf("mode"), "\"manual\"");
}

TEST_F(NothingLostTest, ALargeValueOfEveryKindComesBackWhole) {
  std::string poses;
  for (int i = 0; i < 500; ++i)
    poses += "{at:[" + std::to_string(i) + ",-0.5,null,true,'é',[],{}]},";
  Load("<Drive/>", "values:{path:[" + poses + "0]}");
  Restart();
  std::erase(poses, '\'');
  std::string shown = ValueOf("path");
  std::erase(shown, '"');
  EXPECT_EQ(shown, "[" + poses + "0]");
}

}  // namespace
}  // namespace grove::fleet
