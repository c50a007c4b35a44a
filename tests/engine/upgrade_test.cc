// State stored while a node was a gate or a leaf, restored where it is a built-in or a SubTree.

#include "tests/engine/rig.h"

namespace grove::engine::test {
namespace {

const std::vector<std::pair<std::string, std::string>> kFormerGates = {
    {"ForEach", "vector_in='a;b'"},
    {"ForEachPoseStamped", "vector_in='a;b'"},
    {"RepeatUnlessFailureEachTick", "num_cycles='2'"},
    {"DistanceController", ""},
    {"SpeedController", ""},
    {"GoalUpdatedController", ""},
    {"GoalUpdater", ""},
    {"PathLongerOnApproach", ""}};

std::string AsDecorator(const std::string& id, const std::string& ports) {
  return "<Decorator ID='" + id + "' " + ports + "><Drive/></Decorator>";
}

TEST(UpgradeTest, TheRunningChildOfAGateKeepsItsPathAndCanBeHalted) {
  for (const auto& [id, ports] : kFormerGates) {
    Rig rig(AsDecorator(id, ports));
    rig.tree =
        Tree::Restore(rig.program,
                      {.nodes = {{.path = "/", .status = kRunning, .counters = {{"child", 1}}},
                                 {.path = "/1", .status = kRunning}},
                       .leaf_kinds = {{id, LeafKind::kQuery}, {"Drive", LeafKind::kAction}}})
            .value();
    EXPECT_EQ(rig.program->PathOf(rig.Find("Drive")), "/1") << id;
    rig.offers[id] = LeafKind::kQuery;
    if (rig.Tick().end == End::kWaiting) rig.Reply();
    rig.tree.Halt(rig.now, rig);
    const std::vector<std::string> calls = rig.Calls();
    EXPECT_THAT(calls, testing::Contains("halt Drive").Times(1)) << id;
    EXPECT_THAT(calls, Not(testing::Contains("start Drive"))) << id;
  }
}

TEST(UpgradeTest, AGateWhoseLeafHadAnsweredGoesOn) {
  for (const auto& [id, ports] : kFormerGates) {
    Rig rig(AsDecorator(id, ports));
    rig.tree = Tree::Restore(rig.program,
                             {.nodes = {{.path = "/", .status = kRunning},
                                        {.path = "/0", .status = kRunning, .result = kSuccess}},
                              .leaf_kinds = {{id, LeafKind::kAction}}})
                   .value();
    EXPECT_EQ(rig.Tick().status, id == "PathLongerOnApproach" ? kSuccess : kRunning) << id;
    EXPECT_EQ(rig.Calls().size(), id == "PathLongerOnApproach" ? 0U : 1U) << id;
  }
}

TEST(UpgradeTest, AVersion3LeafThatNamesATreeRunsIt) {
  Rig rig(Document("<Action ID='Greet'/>", "<BehaviorTree ID='Greet'><Wave/></BehaviorTree>", "3"));
  rig.tree =
      Tree::Restore(rig.program, {.nodes = {{.path = "/", .status = kRunning, .result = kFailure}},
                                  .leaf_kinds = {{"Greet", LeafKind::kAction}}})
          .value();
  rig.Tick();
  EXPECT_THAT(rig.Calls(), ElementsAre("start Wave"));
  EXPECT_EQ(rig.program->FindPath("/"), kNoNode);
  rig.tree = Tree::Restore(rig.program, rig.tree.Save()).value();
  rig.Finish("Wave");
  EXPECT_EQ(rig.Tick().status, kSuccess);
}

TEST(UpgradeTest, WhatDoesNotFitANewReadingStillLoads) {
  for (const std::string& xml :
       {AsDecorator("ForEach", "items='a'"), AsDecorator("DistanceController", "distance='far'"),
        AsDecorator("PauseResumeController", ""), std::string("<GoalUpdater/>"),
        Document("<SubTree ID='ForEach'/>", "<BehaviorTree ID='ForEach'><A/></BehaviorTree>"),
        Document("<Action ID='Job'/>",
                 "<BehaviorTree ID='Job'><Control ID='Mine'><A/></Control></BehaviorTree>", "3"),
        Document("<SubTree ID='Job'/>", "<BehaviorTree ID='Job'><Action ID='Main'/></BehaviorTree>",
                 "3")}) {
    EXPECT_NE(Compile({.xml = xml}).program, nullptr) << xml;
  }
}

}  // namespace
}  // namespace grove::engine::test
