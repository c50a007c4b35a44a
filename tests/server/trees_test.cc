#include "server/fleet/definitions/sources.h"
#include "tests/server/fleet_rig.h"

namespace grove::fleet {
namespace {

using TreesTest = FleetTest;

TEST_F(TreesTest, TheSameLoadAgainChangesNothingAndADifferentOneIsRefused) {
  Connect("Drive");
  Launch(kGuardedDrive, "values:{Clear:true,goal:{x:1,y:2}}");
  Load(kGuardedDrive, "values:{goal:{y:2,x:1},Clear:true}");
  EXPECT_EQ(TryLoad(kGuardedDrive).code(), Code::kAlreadyExists);
  EXPECT_EQ(TryLoad("<Sequence>", "replace:true").code(), Code::kInvalidArgument);
  EXPECT_EQ(RunState(), v1::RunRecord::ACTIVE);
}

TEST_F(TreesTest, ReplaceKeepsHoldsAndWhatClientsWrote) {
  Load("<Script code='made := 1'/>", "values:{speed:1,kept:1}");
  TickStatus();
  Set("Clear:false", "ttl:'1s'");
  Call(&Fleet::Pause, "hold_id:'service'");
  Load(kGuardedDrive, "replace:true,values:{speed:2,Clear:true}");
  EXPECT_EQ(ValueOf("made"), "none");
  EXPECT_EQ(ValueOf("kept"), "1");
  EXPECT_EQ(ValueOf("speed"), "2");
  EXPECT_EQ(ValueOf("Clear"), "false");
  EXPECT_THAT(Waits(), ElementsAre(WaitingFor::PAUSE));
  Advance(1s);
  EXPECT_EQ(ValueOf("Clear"), "none");
}

TEST_F(TreesTest, ListingPagesThroughASelectorsTreesInOrder) {
  for (const std::string id : {"d", "b", "a", "c"}) {
    Load("<Drive/>",
         "tree_id:'" + id + "',labels:{site:'north',odd:'" + (id == "b" ? "y" : "n") + "'}");
  }
  std::string ids;
  std::string token;
  do {
    const auto page = Call(&Fleet::ListTrees,
                           "selector:' odd = n,site=north',page_size:2,page_token:'" + token + "'");
    for (const v1::Tree& tree : page->trees()) ids += tree.tree_id();
    token = page->next_page_token();
  } while (!token.empty());
  EXPECT_EQ(ids, "acd");
  TickStatus("tree_id:'c'");
  EXPECT_EQ(Call(&Fleet::ListTrees, "state:'HELD'")->trees(0).tree_id(), "c");
  EXPECT_EQ(fleet_->stats().trees_by_state[v1::Tree::READY], 3);
}

TEST_F(TreesTest, BadRequestsNameTheirCause) {
  Load("<Drive/>");
  EXPECT_THAT(Call(&Fleet::Tick, "tree_id:''").error(), HasSubstr("tree_id is required"));
  EXPECT_THAT(Call(&Fleet::Tick, "tree_id:'a\\u001b[2J'").error(),
              HasSubstr("\"a\\033[2J\" has a control"));
  EXPECT_THAT(Call(&Fleet::Tick, "tree_id:'nope'").error(), HasSubstr("no tree \"nope\""));
  EXPECT_THAT(Call(&Fleet::Tick, "run_id:'#9'").error(), HasSubstr("may not begin with"));
  EXPECT_THAT(Call(&Fleet::Tick, "values:{x:1},ttl:'0s'").error(),
              HasSubstr("ttl must be positive"));
  EXPECT_THAT(Call(&Fleet::Tick, "values:{x:1},on_expiry:{x:0}").error(),
              HasSubstr("requires a ttl"));
  EXPECT_THAT(Call(&Fleet::Halt, "tree_id:'t',selector:'*'").error(), HasSubstr("exactly one"));
  EXPECT_THAT(Call(&Fleet::Halt, "selector:'site!=north'").error(), HasSubstr("key=value"));
  EXPECT_THAT(Call(&Fleet::Halt, "selector:'site=n*'").error(),
              HasSubstr("cannot be part of a label"));
  EXPECT_THAT(Call(&Fleet::ListTrees, "page_token:'x'").error(), HasSubstr("page_token"));
  EXPECT_THAT(Call(&Fleet::Pause).error(), HasSubstr("hold_id is required"));
  EXPECT_THAT(TryLoad("<Sequense><Drive/></Sequense>").error(), HasSubstr("tree.xml:1"));
  EXPECT_THAT(Call(&Fleet::ListRuns)->runs(), IsEmpty());
  EXPECT_EQ(ValueOf("x"), "none");
}

TEST_F(TreesTest, AWritePastALimitChangesNoTree) {
  limits_ = {.keys = 2, .value_bytes = 100, .value_depth = 2, .blackboard_bytes = 150};
  Restart();
  Load("<Drive/>");
  Load("<Drive/>", "tree_id:'u',values:{a:1,b:2}");
  const auto write = [&](const std::string& json) {
    return Call(&Fleet::SetBlackboard, json).code();
  };
  const std::string text = "'" + std::string(90, 'x') + "'";
  EXPECT_EQ(write("selector:'*',values:{c:3}"), Code::kResourceExhausted);
  EXPECT_EQ(write("values:{c:3,d:[[[1]]]}"), Code::kInvalidArgument);
  EXPECT_EQ(write("values:{c:3,d:[" + text + "," + text + "]}"), Code::kInvalidArgument);
  EXPECT_EQ(write("values:{c:" + text + ",d:" + text + "}"), Code::kResourceExhausted);
  EXPECT_EQ(ValueOf("c"), "none");
  EXPECT_EQ(write("selector:'*',values:{a:[[1]]}"), Code::kOk);
}

TEST_F(TreesTest, TreesExecutorsAndHoldsAreLimited) {
  limits_ = {.trees = 1, .executors = 1, .holds = 1};
  Restart();
  Load("<Drive/>");
  EXPECT_EQ(TryLoad("<Drive/>", "tree_id:'u'").code(), Code::kResourceExhausted);
  Load("<Dock/>", "replace:true");
  Connect("Dock");
  EXPECT_EQ(Connect("Dock").closed.code(), Code::kResourceExhausted);
  Call(&Fleet::Pause, "hold_id:'a'");
  EXPECT_EQ(Call(&Fleet::Pause, "hold_id:'a'").code(), Code::kOk);
  EXPECT_EQ(Call(&Fleet::Pause, "hold_id:'b'").code(), Code::kResourceExhausted);
}

TEST_F(TreesTest, TooManyActionsAtOnceIsAFaultAndNoneStarts) {
  limits_.actions = 2;
  Restart();
  FakeRobot& robot = Connect("Drive");
  Load("<Parallel><Drive/><Drive/><Drive/></Parallel>");
  EXPECT_THAT(Call(&Fleet::Tick)->fault().message(), HasSubstr("--max-actions"));
  EXPECT_THAT(robot.Heard(), IsEmpty());
}

TEST_F(TreesTest, AProgramIsHandedOverWholeToBeFreedOnceNoTreeUsesIt) {
  Load("<Drive/>");
  Load("<Drive/>", "tree_id:'other'");
  Call(&Fleet::UnloadTree);
  EXPECT_THAT(disposed_, IsEmpty());
  Call(&Fleet::UnloadTree, "tree_id:'other'");
  ASSERT_EQ(disposed_.size(), 1);
  const auto source = std::static_pointer_cast<const Source>(disposed_[0]);
  EXPECT_EQ(source->program->node(0).type, "Drive");
  EXPECT_EQ(source->program.use_count(), 1);
}

TEST_F(TreesTest, AnUnloadedTreeLeavesNothingBehind) {
  FakeRobot& robot = Connect("Drive");
  Launch("<Timeout msec='5000'><Drive/></Timeout>", "labels:{site:'north'}");
  Call(&Fleet::UnloadTree);
  ConfirmHalt(robot, "Drive");
  Advance(1ms);
  EXPECT_EQ(fleet_->footprint().stations, 0U);
  EXPECT_EQ(fleet_->stats().trees_with_timers, 0);
  EXPECT_THAT(fleet_->stats().trees_by_state, testing::Each(0));
  EXPECT_THAT(fleet_->stats().trees_by_wait, testing::Each(0));
  for (const auto table : {store::Table::kSources, store::Table::kTrees, store::Table::kRuns}) {
    EXPECT_THAT(store_.rows(table), IsEmpty());
  }
  EXPECT_EQ(Call(&Fleet::UnloadTree).code(), Code::kNotFound);
}

}  // namespace
}  // namespace grove::fleet
