#include "server/rpc/overload/governor.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>
#include <vector>

namespace grove::rpc {
namespace {

using namespace std::chrono_literals;
using Kind = Governor::Applicant::Kind;
using Level = Governor::Level;

class GovernorTest : public testing::Test {
 protected:
  void Pass(Span time, double share) {
    for (const Instant end = now_ + time; now_ < end; now_ += 100ms)
      governor_.Measure(share, 100ms);
  }

  Governor::Refusal Apply(const std::string& name, Kind kind = Kind::kExecutor) {
    return governor_.AdmitRobot({name, kind}, now_);
  }

  // The share of the loop that a client gets who reads as often as it may.
  double ShareOfEagerReader(double load) {
    Pass(20s, load);
    Span spent = {};
    for (const Instant end = now_ + 100s; now_ < end; now_ += 1ms) {
      if (governor_.AdmitRead(now_)) continue;
      governor_.ChargeRead(1ms);
      spent += 1ms;
    }
    return spent / 100.0s;
  }

  Governor governor_{0.85};
  Instant now_ = Instant() + 1h;
};

TEST_F(GovernorTest, WarnsBeforeItRefusesAnything) {
  Pass(10s, 0.5);
  EXPECT_EQ(governor_.level(), Level::kCalm);
  Pass(10s, governor_.near_limit() + 0.02);
  EXPECT_EQ(governor_.level(), Level::kNearLimit);
  EXPECT_FALSE(Apply("new"));
  EXPECT_FALSE(governor_.AdmitRead(now_));
  Pass(10s, 0.95);
  EXPECT_EQ(governor_.level(), Level::kFull);
  EXPECT_TRUE(Apply("newer"));
}

TEST_F(GovernorTest, WithNoLimitItRefusesNoRobot) {
  governor_ = Governor(1);
  Pass(10min, 1);
  for (int robot = 0; robot < 100; ++robot) EXPECT_FALSE(Apply(std::to_string(robot)));
}

TEST_F(GovernorTest, ABurstOfATenthOfASecondRefusesNoRobot) {
  Pass(10s, 0.6);
  Pass(100ms, 1);
  EXPECT_FALSE(Apply("new"));
}

TEST_F(GovernorTest, TheLevelDoesNotFollowAWobblingLoad) {
  Pass(10s, governor_.near_limit() + 0.02);
  for (int wobble = 0; wobble < 5; ++wobble) {
    Pass(10s, governor_.near_limit() - 0.02);
    EXPECT_EQ(governor_.level(), Level::kNearLimit);
    Pass(10s, governor_.near_limit() + 0.02);
  }
}

TEST_F(GovernorTest, AdmitsRobotsAgainWithinFiveSecondsOfTheLoadsEnd) {
  Pass(2min, 1);
  Pass(4s, 0.7);
  EXPECT_FALSE(Apply("new"));
}

TEST_F(GovernorTest, ARobotThatWasAdmittedGetsBackInWhenFull) {
  ASSERT_FALSE(Apply("regular"));
  Pass(10min, 1);
  EXPECT_FALSE(Apply("regular")) << "before its broken stream is noticed";
  governor_.RobotLeft("regular", now_);
  governor_.RobotLeft("regular", now_);
  Pass(50s, 1);
  EXPECT_FALSE(Apply("regular", Kind::kFeeder));
  governor_.RobotLeft("regular", now_);
  Pass(61s, 1);
  EXPECT_TRUE(Apply("regular")) << "its place is not kept for ever";
}

TEST_F(GovernorTest, ARobotAtWorkFromAnotherServerGetsInWithItsFeeders) {
  Pass(10s, 1);
  EXPECT_FALSE(Apply("base", Kind::kExecutorAtWork));
  EXPECT_TRUE(Apply("idle"));
  EXPECT_FALSE(Apply("lidar", Kind::kFeeder));
  EXPECT_FALSE(Apply("bumper", Kind::kFeeder));
  EXPECT_TRUE(Apply("stranger", Kind::kFeeder));

  EXPECT_FALSE(Apply("arm", Kind::kExecutorAtWork));
  Pass(6s, 1);
  EXPECT_TRUE(Apply("late stranger", Kind::kFeeder));
}

TEST_F(GovernorTest, ACrowdThatComesBetweenTwoMeasuresIsNotAllLetIn) {
  Pass(10s, 0.6);
  int admitted = 0;
  for (int robot = 0; robot < 10'000; ++robot) admitted += Apply(std::to_string(robot)) ? 0 : 1;
  EXPECT_GT(admitted, 300);
  EXPECT_LT(admitted, 700);
}

TEST_F(GovernorTest, SettlesBelowTheLimitOnSlowAndFastMachinesWhateverIsOffered) {
  for (const int capacity : {2000, 3000, 6000}) {
    governor_ = Governor(0.85);
    std::minstd_rand random(capacity);
    int robots = 0;
    for (int step = 0; step < 1200; ++step) {
      for (int tries = 0; tries < 100 && !Apply(std::to_string(robots)); ++tries) {
        ASSERT_FALSE(Apply(std::to_string(robots++), Kind::kFeeder));
      }
      Pass(100ms,
           std::min(1.0, std::uniform_real_distribution(0.9, 1.1)(random) * robots / capacity));
    }
    EXPECT_GT(robots, 0.8 * capacity);
    EXPECT_LT(robots, 0.92 * capacity);
  }
}

TEST_F(GovernorTest, SpacesTheRetriesOfACrowdWithinLimits) {
  Pass(10s, 1);
  std::vector<Span> waits(10'000);
  for (Span& wait : waits) wait = Apply("stranger").value_or(0s);
  EXPECT_TRUE(std::is_sorted(waits.begin(), waits.end()));
  EXPECT_EQ(waits.front(), 1s);
  EXPECT_EQ(waits[40], 2s);
  EXPECT_EQ(waits.back(), 60s);
  Pass(1min, 1);
  EXPECT_EQ(Apply("stranger"), 1s);
}

TEST_F(GovernorTest, OneWhoComesJustAsManyHaveLeftDoesNotWaitBehindTheCrowd) {
  for (int robot = 0; robot < 100; ++robot) Apply(std::to_string(robot));
  Pass(20s, 0.9);
  for (int knock = 0; knock < 10'000; ++knock) Apply("stranger");
  governor_.RobotLeft("0", now_);
  EXPECT_EQ(Apply("early"), 60s);
  for (int robot = 1; robot < 40; ++robot) governor_.RobotLeft(std::to_string(robot), now_);
  EXPECT_EQ(Apply("new"), 1s);
  Pass(1s, 0.9 * 0.6);
  EXPECT_FALSE(Apply("new"));
}

TEST_F(GovernorTest, ReadsGetTheTimeThatTheRobotsLeave) {
  EXPECT_EQ(ShareOfEagerReader(0.5), 1);
  EXPECT_NEAR(ShareOfEagerReader(0.75), 0.1, 0.005);
  EXPECT_NEAR(ShareOfEagerReader(1), 0.03, 0.005);
}

TEST_F(GovernorTest, AReadThatComesBackWhenItWasToldIsAdmitted) {
  Pass(10s, 1);
  ASSERT_FALSE(governor_.AdmitRead(now_));
  governor_.ChargeRead(20ms);
  const Governor::Refusal refusal = governor_.AdmitRead(now_);
  ASSERT_TRUE(refusal);
  EXPECT_FALSE(governor_.AdmitRead(now_ + *refusal));
}

}  // namespace
}  // namespace grove::rpc
