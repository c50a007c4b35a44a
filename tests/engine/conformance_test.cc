#include <gtest/gtest.h>

#include <fstream>

#include "client/cli/offline/simulator.h"

namespace grove::cli {
namespace {

class ConformanceTest : public testing::TestWithParam<const char*> {
 protected:
  static void ExpectAllToPass(
      const std::function<void(engine::Tree&, const engine::Compilation&)>& between_steps) {
    std::ifstream file(std::string(GROVE_SOURCE_DIR "/tests/conformance/") + GetParam() + ".jsonl");
    int cases = 0;
    for (std::string line; std::getline(file, line); ++cases) {
      absl::StatusOr<Scenario> scenario = ParseScenario(line, "");
      ASSERT_TRUE(scenario.ok()) << scenario.status();
      for (Scenario::Step& step : scenario->steps)
        step.expect.emplace("blackboard", Json::object());
      EXPECT_EQ(FindMismatch(*scenario, Simulate(*scenario, between_steps)), "") << scenario->name;
    }
    EXPECT_GT(cases, 0);
  }
};

TEST_P(ConformanceTest, MatchesTheRecording) { ExpectAllToPass({}); }

TEST_P(ConformanceTest, MatchesTheRecordingWhenRestoredAfterEveryStep) {
  ExpectAllToPass([](engine::Tree& tree, const engine::Compilation& compilation) {
    absl::StatusOr<engine::Tree> restored = engine::Tree::Restore(compilation.program, tree.Save());
    ASSERT_TRUE(restored.ok()) << restored.status();
    tree = *std::move(restored);
  });
}

INSTANTIATE_TEST_SUITE_P(Files, ConformanceTest,
                         testing::Values("examples", "core", "field", "language", "nav2", "prompt",
                                         "random"),
                         [](const auto& file) { return std::string(file.param); });

}  // namespace
}  // namespace grove::cli
