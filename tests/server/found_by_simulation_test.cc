#include "tests/server/fleet_rig.h"

namespace grove::fleet {
namespace {

using FoundBySimulationTest = FleetTest;

TEST_F(FoundBySimulationTest, AHaltIsConfirmedOnlyOnceTheEndOfItsCleanUpIsStored) {
  FakeRobot& robot = Connect("Drive Stow:INSTANT");
  Launch("<TryCatch catch_on_halt='true'><Drive/><Stow/></TryCatch>");
  const auto halt = Call(&Fleet::Halt);
  ConfirmHalt(robot, "Drive");
  disk_stalled_ = true;
  Finish(robot, "Stow");
  EXPECT_FALSE(halt.ready());

  disk_stalled_ = false;
  RunDisk();
  EXPECT_TRUE(halt->confirmed());
}

TEST_F(FoundBySimulationTest, AHoldAfterARestartDoesNotHideTheHaltOfALostPause) {
  FakeRobot& robot = Connect("Drive:RESUME");
  Launch("<Drive/>");
  disk_stalled_ = true;
  Call(&Fleet::Pause, "hold_id:'door'");
  ASSERT_THAT(robot.Heard(), ElementsAre("start Drive", "halt Drive"));
  Restart();
  Advance(3s);  // Its lease runs out.
  Restart();

  Reconnect(robot, {ReportOf(robot, "Drive", "state:'HALTED',halt_requested:true")});
  EXPECT_THAT(Waits(), ElementsAre(WaitingFor::DECISION));
  EXPECT_THAT(robot.Heard(), IsEmpty());
}

TEST_F(FoundBySimulationTest, ATreeThatQueuesBehindAFailedCommitIsHeld) {
  Connect("Drive");
  Load("<Drive/>");
  disk_stalled_ = true;
  TryLoad("<Drive/>", "tree_id:'ahead'");
  ASSERT_NE(fleet_->TakeBatch(), nullptr);
  Call(&Fleet::Run);
  fleet_->Committed(absl::UnavailableError("disk is full"));
  EXPECT_EQ(Call(&Fleet::GetTree)->state(), v1::Tree::HELD);
}

TEST_F(FoundBySimulationTest, NothingFollowsACleanUpUntilItsEndIsStored) {
  FakeRobot& robot = Connect("Drive Stow:INSTANT");
  Launch("<TryCatch catch_on_halt='true'><Drive/><Stow/></TryCatch>");
  Call(&Fleet::Halt);
  ConfirmHalt(robot, "Drive");
  Call(&Fleet::Run, "run_id:'next'");
  ASSERT_THAT(robot.Heard(), ElementsAre("start Drive", "halt Drive", "start Stow"));
  disk_stalled_ = true;
  Finish(robot, "Stow");
  EXPECT_THAT(robot.Heard(), IsEmpty());

  disk_stalled_ = false;
  RunDisk();
  EXPECT_THAT(robot.Heard(), ElementsAre("start Drive"));
}

TEST_F(FoundBySimulationTest, NorDoesAStartThatAnotherExecutorMissedInACrash) {
  FakeRobot& base = Connect("Drive");
  FakeRobot& arm = Connect("Stow:INSTANT");
  Launch("<TryCatch catch_on_halt='true'><Drive/><Stow/></TryCatch>");
  Call(&Fleet::Halt);
  ConfirmHalt(base, "Drive");
  Call(&Fleet::Run, "run_id:'next'");
  ASSERT_THAT(base.Heard(), ElementsAre("start Drive", "halt Drive"));
  Restart();
  disk_stalled_ = true;
  Reconnect(arm, {ReportOf(arm, "Stow", "state:'FINISHED',status:'SUCCESS'")});
  Reconnect(base);
  EXPECT_THAT(base.Heard(), IsEmpty());

  disk_stalled_ = false;
  RunDisk();
  EXPECT_THAT(base.Heard(), ElementsAre("start Drive"));
}

TEST_F(FoundBySimulationTest, ATreeThatIsRestoredFirstCannotTakeWhatALaterOneHolds) {
  Load("<Reserve resource='lift'><Sleep msec='600000'/></Reserve>", "tree_id:'z'");
  Call(&Fleet::Run, "tree_id:'z'");
  FakeRobot& robot = Connect("Ride", "tree_ids:['a']");
  Load("<Reserve resource='lift'><Ride/></Reserve>", "tree_id:'a'");
  Call(&Fleet::Pause, "hold_id:'h',tree_id:'a'");
  Call(&Fleet::Run, "tree_id:'a'");
  disk_stalled_ = true;
  Call(&Fleet::Resume, "hold_id:'h',tree_id:'a'");
  // Cut before the station's row, so that `a` makes its claim as it is restored.
  store::Batch batch = *fleet_->TakeBatch();
  std::erase_if(batch, [](const store::Change& row) { return row.table != store::Table::kHolds; });
  ASSERT_EQ(store_.Commit(batch), absl::OkStatus());
  Restart();
  disk_stalled_ = false;
  Reconnect(robot);
  Advance(1s);
  EXPECT_THAT(robot.Heard(), IsEmpty());
  EXPECT_EQ(Call(&Fleet::ListResources)->resources(0).holders(0).tree_id(), "z");
}

TEST_F(FoundBySimulationTest, AStartThatWasLostIsNotSentAgainUnderAGuardThatHasFailed) {
  FakeRobot& robot = Connect("Drive");
  Load("<ReactiveSequence><Condition ID='Clear'/><Drive/></ReactiveSequence>", "values:{Clear:1}");
  TickStatus();
  Set("Clear:true");
  TickStatus();
  ASSERT_THAT(robot.Heard(), ElementsAre("start Drive"));
  Set("Clear:false");
  Reconnect(robot);
  EXPECT_THAT(robot.Heard(), IsEmpty());
}

TEST_F(FoundBySimulationTest, AWatcherHearsWhenOneOfTwoExpiredValuesComesBack) {
  Connect("Drive");
  Load("<ReactiveSequence><Condition ID='A'/><Condition ID='B'/><Drive/></ReactiveSequence>");
  Set("A:true,B:true", "ttl:'1s'");
  Call(&Fleet::Tick);
  Advance(1500ms);
  ASSERT_EQ(std::ranges::count(Waits(), WaitingFor::EXPIRED_VALUE), 2);
  constexpr StreamId kWatch = 1000;
  v1::WatchRequest request;
  request.set_selector("*");
  ASSERT_TRUE(fleet_->OpenWatch(kWatch, request).ok());
  while (fleet_->PullWatch(kWatch)) {
  }

  Set("B:true", "ttl:'1s'");
  const std::optional<v1::WatchResponse> change = fleet_->PullWatch(kWatch);
  ASSERT_TRUE(change.has_value());
  ASSERT_EQ(change->trees_size(), 1);
  EXPECT_EQ(change->trees(0).waiting_for_size(), std::ssize(Waits()));
}

TEST_F(FoundBySimulationTest, AReplaceIsNoRepeatOnceItsLabelsHaveChanged) {
  Load("<Drive/>", "replace:true,labels:{site:'north'}");
  Call(&Fleet::SetLabels, "labels:{site:'south'}");
  Load("<Drive/>", "replace:true,labels:{site:'north'}");
  EXPECT_EQ(Call(&Fleet::GetTree)->labels().at("site"), "north");
}

TEST_F(FoundBySimulationTest, AWatcherOfAWaitingTreeHearsWhenTheHolderChanges) {
  FakeRobot& first = Connect("Ride", "tree_ids:['t']");
  Connect("Ride", "tree_ids:['u','v']");
  for (const std::string id : {"t", "u", "v"}) {
    Load("<Reserve resource='lift'><Ride/></Reserve>", "tree_id:'" + id + "'");
    Call(&Fleet::Run, "tree_id:'" + id + "'");
  }
  constexpr StreamId kWatch = 1000;
  v1::WatchRequest request;
  request.set_tree_id("v");
  ASSERT_TRUE(fleet_->OpenWatch(kWatch, request).ok());
  while (fleet_->PullWatch(kWatch)) {
  }

  Finish(first, "Ride");
  Advance(1ms);
  const std::optional<v1::WatchResponse> change = fleet_->PullWatch(kWatch);
  ASSERT_TRUE(change.has_value());
  ASSERT_EQ(change->trees_size(), 1);
  EXPECT_THAT(change->trees(0).waiting_for(0).holders(), ElementsAre("u"));
}

}  // namespace
}  // namespace grove::fleet
