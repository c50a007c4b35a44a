#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "tests/simulation/scenario.h"

namespace grove::simulation {
namespace {

using testing::HasSubstr;

constexpr uint64_t kSeedsPerShard = 250;

class SimulationTest : public testing::TestWithParam<uint64_t> {};

TEST_P(SimulationTest, KeepsEveryPromiseAndEndsEveryMission) {
  Verdict total;
  for (uint64_t seed = GetParam(); seed < GetParam() + kSeedsPerShard; ++seed) {
    const Verdict verdict = Simulate(seed);
    ASSERT_EQ(verdict.failure, "") << "see grove-simulation --replay " << seed;
    total.actions += verdict.actions;
    total.crashes += verdict.crashes;
    total.handovers += verdict.handovers;
  }
  EXPECT_GT(total.actions, 3 * kSeedsPerShard) << "too little moved for the checks to mean much";
  EXPECT_GT(total.crashes, kSeedsPerShard / 2);
  EXPECT_GT(total.handovers, kSeedsPerShard / 10);
}

INSTANTIATE_TEST_SUITE_P(Seeds, SimulationTest, testing::Range<uint64_t>(1, 1001, kSeedsPerShard));

// The first failure among the seeds that have three servers.
std::string FirstFailureWith(Plant plant) {
  for (uint64_t seed = 1; seed <= 6000; ++seed) {
    if (!HasThreeServers(seed)) continue;
    std::string failure = Simulate(seed, {.plant = plant}).failure;
    if (!failure.empty()) return failure;
  }
  return "";
}

TEST(OracleTest, FindsADatabaseThatTakesAFormerOwnersCommit) {
  EXPECT_NE(FirstFailureWith(Plant::kNoFence), "");
}

TEST(OracleTest, FindsAnOwnerThatGoesOnPastItsLease) {
  EXPECT_THAT(FirstFailureWith(Plant::kNoLapse), HasSubstr("a former owner acted"));
}

TEST(OracleTest, FindsAnEvictionThatComesTooEarly) {
  EXPECT_THAT(FirstFailureWith(Plant::kEarlyEviction), HasSubstr("its owner could still act"));
}

TEST(OracleTest, FindsARobotThatCannotTellAFormerOwner) {
  EXPECT_THAT(FirstFailureWith(Plant::kHiddenFallingEpochs), HasSubstr("back to a former owner"));
}

TEST(OracleTest, FindsALossOfCommitsThatPausesNothing) {
  EXPECT_THAT(FirstFailureWith(Plant::kLossGoesUnheeded), HasSubstr("did not pause"));
}

TEST(SimulationReplayTest, ASeedAlwaysTellsTheSameStory) {
  for (uint64_t seed = 1; seed <= 20; ++seed) EXPECT_EQ(Simulate(seed), Simulate(seed));
}

TEST(PythonSimulationTest, KeepsEveryPromiseAndEndsEveryMission) {
  constexpr uint64_t kSeeds = 40;
  uint64_t actions = 0;
  for (uint64_t seed = 1; seed <= kSeeds; ++seed) {
    const Verdict verdict = Simulate(seed, {.sdk = PythonSdk()});
    ASSERT_EQ(verdict.failure, "") << "see grove-simulation --python --replay " << seed;
    actions += verdict.actions;
  }
  EXPECT_GT(actions, 3 * kSeeds) << "too little moved for the checks to mean much";
}

TEST(PythonSimulationTest, ASeedAlwaysTellsTheSameStory) {
  for (uint64_t seed = 1; seed <= 3; ++seed) {
    EXPECT_EQ(Simulate(seed, {.sdk = PythonSdk()}), Simulate(seed, {.sdk = PythonSdk()}));
  }
}

}  // namespace
}  // namespace grove::simulation
