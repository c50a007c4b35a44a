#include <gtest/gtest.h>

#include "tests/simulation/scenario.h"

namespace grove::simulation {
namespace {

constexpr uint64_t kSeedsPerShard = 250;

class SimulationTest : public testing::TestWithParam<uint64_t> {};

TEST_P(SimulationTest, KeepsEveryPromiseAndEndsEveryMission) {
  Verdict total;
  for (uint64_t seed = GetParam(); seed < GetParam() + kSeedsPerShard; ++seed) {
    const Verdict verdict = Simulate(seed, false);
    ASSERT_EQ(verdict.failure, "") << "see grove-simulation --replay " << seed;
    total.actions += verdict.actions;
    total.crashes += verdict.crashes;
  }
  EXPECT_GT(total.actions, 3 * kSeedsPerShard) << "too little moved for the checks to mean much";
  EXPECT_GT(total.crashes, kSeedsPerShard / 2);
}

INSTANTIATE_TEST_SUITE_P(Seeds, SimulationTest, testing::Range<uint64_t>(1, 1001, kSeedsPerShard));

TEST(SimulationReplayTest, ASeedAlwaysTellsTheSameStory) {
  for (uint64_t seed = 1; seed <= 20; ++seed)
    EXPECT_EQ(Simulate(seed, false), Simulate(seed, false));
}

TEST(PythonSimulationTest, KeepsEveryPromiseAndEndsEveryMission) {
  constexpr uint64_t kSeeds = 40;
  uint64_t actions = 0;
  for (uint64_t seed = 1; seed <= kSeeds; ++seed) {
    const Verdict verdict = Simulate(seed, false, PythonSdk());
    ASSERT_EQ(verdict.failure, "") << "see grove-simulation --python --replay " << seed;
    actions += verdict.actions;
  }
  EXPECT_GT(actions, 3 * kSeeds) << "too little moved for the checks to mean much";
}

TEST(PythonSimulationTest, ASeedAlwaysTellsTheSameStory) {
  for (uint64_t seed = 1; seed <= 3; ++seed) {
    EXPECT_EQ(Simulate(seed, false, PythonSdk()), Simulate(seed, false, PythonSdk()));
  }
}

}  // namespace
}  // namespace grove::simulation
