// Readings that follow one another on a stream, which take a short way.

#include "tests/server/fleet_rig.h"

namespace grove::fleet {
namespace {

class RenewalTest : public FleetTest {
 protected:
  RenewalTest() {
    limits_.blackboard_bytes = 16;
    Restart();
    feed_ = OpenFeed();
    Launch(kGuardedDrive);
  }
  int Refusals(const std::string& values, const std::string& terms = "ttl:'1s'") {
    return FeedReading(feed_, "values:{" + values + "}," + terms).rejected_size();
  }

  StreamId feed_ = 0;
};

TEST_F(RenewalTest, EachTakesItsOwnTtlAndAFlipHalts) {
  FakeRobot& robot = Connect("Drive:RESUME");
  Refusals("Clear:true", "ttl:'10s'");
  Advance(100ms);
  Refusals("Clear:true");
  Advance(999ms);
  EXPECT_THAT(robot.Heard(), ElementsAre("start Drive"));
  Advance(1ms);
  ConfirmHalt(robot, "Drive");
  Refusals("Clear:true");
  Refusals("Clear:false");
  EXPECT_THAT(robot.Heard(), ElementsAre("halt Drive", "start Drive", "halt Drive"));
}

TEST_F(RenewalTest, LimitsHoldAndABadReadingChangesNothing) {
  EXPECT_EQ(Refusals("mode:'a',n:1"), 0);
  EXPECT_EQ(Refusals("mode:'too long',n:2"), 1);
  EXPECT_EQ(Refusals("mode:'b',n:2", "ttl:'-1s'"), 1);
  EXPECT_EQ(ValueOf("n"), "1");
}

TEST_F(RenewalTest, NewTermsTakeThePlaceOfTheOld) {
  Refusals("n:1", "ttl:'1s',on_expiry:{n:0}");
  Refusals("n:2");
  Advance(1s);
  EXPECT_EQ(ValueOf("n"), "none");
  Refusals("n:3");
  Refusals("n:4", "");
  Restart();
  EXPECT_EQ(ValueOf("n"), "4");
}

}  // namespace
}  // namespace grove::fleet
