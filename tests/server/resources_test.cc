#include "tests/server/fleet_rig.h"

namespace grove::fleet {
namespace {

constexpr const char* kRide = "<Reserve resource='lift'><Ride/></Reserve>";
constexpr const char* kRideAndKeep = "<Reserve resource='lift' keep='true'><Ride/></Reserve>";

class ResourcesTest : public FleetTest {
 protected:
  FakeRobot& Start(const std::string& id, const std::string& xml = kRide) {
    FakeRobot& robot = Connect("Ride", "tree_ids:['" + id + "']");
    Load(xml, "tree_id:'" + id + "'");
    Call(&Fleet::Run, "tree_id:'" + id + "'");
    return robot;
  }
};

TEST_F(ResourcesTest, GrantsAreFirstComeFirstServedAcrossACrash) {
  FakeRobot& first = Start("t");
  FakeRobot& second = Start("z");
  FakeRobot& third = Start("a");
  EXPECT_EQ(Call(&Fleet::GetTree, "tree_id:'a'")->waiting_for(0).message(),
            "\"lift\" is held by t");
  Restart();
  Reconnect(second);
  Reconnect(third);
  EXPECT_THAT(second.Heard(), IsEmpty());
  Reconnect(first, {ReportOf(first, "Ride", "state:'FINISHED',status:'SUCCESS'")});
  Advance(1ms);
  EXPECT_THAT(second.Heard(), ElementsAre("start Ride"));
  EXPECT_THAT(third.Heard(), IsEmpty());
}

TEST_F(ResourcesTest, ItPassesOnOnlyOnceTheHaltIsConfirmedAndThatIsStored) {
  FakeRobot& first = Start("t");
  FakeRobot& second = Start("u");
  Call(&Fleet::Halt);
  first.silent = true;
  Advance(60s);
  disk_stalled_ = true;
  Reconnect(first, {ReportOf(first, "Ride", "state:'HALTED'")});
  Advance(1ms);
  EXPECT_EQ(Call(&Fleet::ListResources)->resources(0).holders(0).tree_id(), "t");
  disk_stalled_ = false;
  Advance(1ms);
  EXPECT_THAT(second.Heard(), ElementsAre("start Ride"));
}

TEST_F(ResourcesTest, APausedOrUnloadedRobotKeepsItUntilRelease) {
  FakeRobot& first = Start("t");
  FakeRobot& second = Start("u");
  Call(&Fleet::Pause, "hold_id:'fire'");
  ConfirmHalt(first, "Ride");
  EXPECT_EQ(Call(&Fleet::Release, "resource:'lift'").code(), Code::kFailedPrecondition);
  Call(&Fleet::UnloadTree);
  Restart();
  Reconnect(second);
  Advance(5s);
  EXPECT_THAT(second.Heard(), IsEmpty());
  EXPECT_TRUE(Call(&Fleet::ListResources)->resources(0).holders(0).kept());
  EXPECT_EQ(Call(&Fleet::Release, "resource:'lift',tree_id:'u'").code(), Code::kNotFound);
  EXPECT_EQ(Call(&Fleet::Release, "resource:'lift',tree_id:''").error(), "");
  Advance(1ms);
  EXPECT_THAT(second.Heard(), ElementsAre("start Ride"));
}

TEST_F(ResourcesTest, WithKeepItOutlastsAFailureUntilTheTreeCompletesIt) {
  FakeRobot& first = Start("t", kRideAndKeep);
  FakeRobot& second = Start("u");
  Finish(first, "Ride", "status:'FAILURE'");
  Advance(1s);
  EXPECT_THAT(second.Heard(), IsEmpty());
  EXPECT_THAT(Call(&Fleet::GetTree)->resources(), ElementsAre("lift"));
  Call(&Fleet::Run);
  Finish(first, "Ride");
  Advance(1ms);
  EXPECT_THAT(second.Heard(), ElementsAre("start Ride"));
}

TEST_F(ResourcesTest, ATreeThatReservesAgainGoesBehindThoseThatWait) {
  FakeRobot& first = Start("t", std::string("<Repeat num_cycles='2'>") + kRide + "</Repeat>");
  FakeRobot& second = Start("u");
  Finish(first, "Ride");
  Advance(1ms);
  EXPECT_THAT(first.Heard(), ElementsAre("start Ride"));
  Finish(second, "Ride");
  Advance(1ms);
  EXPECT_THAT(first.Heard(), ElementsAre("start Ride"));
}

TEST_F(ResourcesTest, ACapacityLetsThatManyInAndIsStored) {
  Start("t");
  FakeRobot& second = Start("u");
  FakeRobot& third = Start("v");
  EXPECT_EQ(Call(&Fleet::SetResource, "resource:'lift'").code(), Code::kInvalidArgument);
  Call(&Fleet::SetResource, "resource:'lift',capacity:2");
  Advance(1ms);
  EXPECT_THAT(second.Heard(), ElementsAre("start Ride"));
  EXPECT_THAT(third.Heard(), IsEmpty());
  Restart();
  EXPECT_EQ(Call(&Fleet::ListResources)->resources(0).capacity(), 2U);
}

TEST_F(ResourcesTest, ACycleOfWaitsIsReportedOnEveryTreeInIt) {
  const auto nested = [](const std::string& outer, const std::string& inner) {
    return "<Reserve resource='" + outer + "'><Delay delay_msec='10'><Reserve resource='" + inner +
           "'><Ride/></Reserve></Delay></Reserve>";
  };
  Start("t", nested("door", "lift"));
  FakeRobot& second = Start("u", nested("lift", "door"));
  Start("v");
  Advance(11ms);
  const auto held = Call(&Fleet::ListTrees, "state:'HELD'");
  ASSERT_EQ(held->trees_size(), 2);
  for (const v1::Tree& tree : held->trees())
    EXPECT_THAT(tree.waiting_for(0).cycle(), ElementsAre("t", "u"));
  Call(&Fleet::Halt);
  Advance(1ms);
  EXPECT_THAT(second.Heard(), ElementsAre("start Ride"));
  EXPECT_THAT(Call(&Fleet::ListTrees, "state:'HELD'")->trees(), IsEmpty());
}

TEST_F(ResourcesTest, ANameThatIsNoNameIsAFault) {
  Launch("<Reserve resource='{door}'><AlwaysSuccess/></Reserve>", "values:{door:''}");
  EXPECT_THAT(Call(&Fleet::GetRun)->failure().message(), HasSubstr("resource is required"));
  EXPECT_THAT(Call(&Fleet::ListResources)->resources(), IsEmpty());
}

}  // namespace
}  // namespace grove::fleet
