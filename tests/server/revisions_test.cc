#include "tests/server/fleet_rig.h"

namespace grove::fleet {
namespace {

class RevisionsTest : public FleetTest {
 protected:
  std::string Revision(const std::string& json = "") {
    return Call(&Fleet::GetTree, json)->revision();
  }
};

TEST_F(RevisionsTest, WhenIdleTakesEffectBetweenRunsAndKeepsTheQueueAndLabels) {
  FakeRobot& robot = Connect("Drive Dock");
  Launch("<Drive/>", "labels:{site:'north'}");
  Call(&Fleet::Run, "run_id:'next',if_busy:'QUEUE'");
  const auto load = TryLoad("<Dock/>", "replace:true,when_idle:true");
  EXPECT_THAT(load->pending_tree_ids(), ElementsAre("t"));
  Restart();
  EXPECT_EQ(Call(&Fleet::GetTree)->pending_revision(), load->revision());
  Reconnect(robot, {ReportOf(robot, "Drive", "state:'FINISHED',status:'SUCCESS'")});
  EXPECT_THAT(robot.Heard(), ElementsAre("start Drive", "start Dock"));
  EXPECT_EQ(Call(&Fleet::GetRun)->revision(), load->revision());
  EXPECT_EQ(Call(&Fleet::GetTree)->labels().at("site"), "north");
}

TEST_F(RevisionsTest, AQueuedRunThatTheNewTreeCannotTakeIsCancelledWithTheReason) {
  FakeRobot& robot = Connect("Drive Dock");
  Launch("<Drive to='{station}'/>");
  Call(&Fleet::Run, "run_id:'next',if_busy:'QUEUE',inputs:{station:'a'}");
  Load("<Dock/>", "replace:true,when_idle:true");
  Finish(robot, "Drive");
  EXPECT_THAT(Call(&Fleet::GetRun, "run_id:'next'")->reason(), HasSubstr("no input \"station\""));
}

TEST_F(RevisionsTest, ASelectorReplacesEachTreeAndARevisionBringsTheOldOneBack) {
  for (const std::string id : {"t", "u"})
    Load("<Drive/>", "tree_id:'" + id + "',labels:{site:'north'}");
  Load("<Lift/>", "tree_id:'v'");
  const std::string old = Revision();
  EXPECT_THAT(TryLoad("<Dock/>", "selector:'site=north',replace:true")->tree_ids(),
              ElementsAre("t", "u"));
  Restart();
  EXPECT_EQ(Call(&Fleet::ListRevisions)->revisions_size(), 3);
  EXPECT_EQ(Call(&Fleet::GetRevision, "revision:'" + old + "'")->xml(), "<Drive/>");
  EXPECT_EQ(TryLoad("", "selector:'*',replace:true,revision:'0123'").code(), Code::kNotFound);
  Load("", "selector:'site=north',replace:true,revision:'" + old + "'");
  EXPECT_EQ(Revision("tree_id:'u'"), old);
  EXPECT_EQ(Call(&Fleet::GetRevision, "revision:'" + old + "'")->tree_count(), 2U);
}

TEST_F(RevisionsTest, GoingBackToTheRunningRevisionWithdrawsThePendingOneAndHaltsNothing) {
  Launch("<Drive/>");
  Load("<Dock/>", "replace:true,when_idle:true");
  Load("", "replace:true,revision:'" + Revision() + "'");
  EXPECT_EQ(Call(&Fleet::GetTree)->pending_revision(), "");
  EXPECT_EQ(RunState(), v1::RunRecord::ACTIVE);
}

TEST_F(RevisionsTest, OnlyTheLastFewSourcesOfATreeAreKept) {
  for (int i = 0; i < 9; ++i) Load("<Drive n='" + std::to_string(i) + "'/>", "replace:true");
  EXPECT_EQ(store_.rows(store::Table::kSources).size(), 4U);
  Call(&Fleet::UnloadTree);
  EXPECT_THAT(store_.rows(store::Table::kSources), IsEmpty());
}

TEST_F(RevisionsTest, SetLabelsHaltsNothingAndEscapesNoPause) {
  FakeRobot& robot = Connect("Drive:RESUME");
  Launch("<Drive/>", "labels:{site:'north',old:'x'}");
  Call(&Fleet::Pause, "hold_id:'fire',selector:'site=south'");
  Call(&Fleet::SetLabels, "labels:{stage:'canary'},remove:['old']");
  EXPECT_THAT(robot.Heard(), ElementsAre("start Drive"));
  EXPECT_EQ(Call(&Fleet::ListTrees, "selector:'stage=canary,site=north'")->trees(0).labels_size(),
            2);
  Call(&Fleet::SetLabels, "selector:'*',labels:{site:'south'}");
  ConfirmHalt(robot, "Drive");
  Call(&Fleet::SetLabels, "remove:['site']");
  EXPECT_THAT(robot.Heard(), ElementsAre("halt Drive"));
  EXPECT_THAT(Waits(), ElementsAre(WaitingFor::PAUSE));
}

TEST_F(RevisionsTest, RequestsThatMakeNoSenseNameTheirCause) {
  Load("<Drive/>");
  EXPECT_THAT(TryLoad("<Dock/>", "when_idle:true").error(), HasSubstr("require replace"));
  EXPECT_THAT(TryLoad("<Dock/>", "selector:'*',replace:true,labels:{a:'b'}").error(),
              HasSubstr("see SetLabels"));
  EXPECT_THAT(TryLoad("<Dock/>", "revision:'0123'").error(), HasSubstr("give no xml"));
  EXPECT_THAT(Call(&Fleet::SetLabels).error(), HasSubstr("give labels"));
  EXPECT_THAT(Call(&Fleet::SetLabels, "remove:['a=b']").error(), HasSubstr("it takes keys"));
}

}  // namespace
}  // namespace grove::fleet
