// Exports the runs of simulated fleets from the history that they left, and replays each.

#include <fmt/format.h>
#include <gtest/gtest.h>

#include <iostream>

#include "client/cli/offline/simulator.h"
#include "client/cli/trace_export.h"
#include "tests/simulation/archivist.h"
#include "tests/simulation/scenario.h"

namespace grove::simulation {
namespace {

using cli::Json;

struct Tally {
  int runs = 0;
  int exact = 0;
  std::map<std::string, int> reasons;   // Of those that say that they are not exact.
  std::map<std::string, int> features;  // How many exact cases have each.
};

// The case's own `expect` comes from the recorder. This goes by the server's other records.
void CompareWithEvents(const cli::RunHistory& history, const Json& steps) {
  const std::map<v1::RunRecord::State, std::string> endings = {
      {v1::RunRecord::SUCCEEDED, "SUCCESS"}, {v1::RunRecord::FAILED, "FAILURE"},
      {v1::RunRecord::SKIPPED, "SKIPPED"},   {v1::RunRecord::FAULTED, "fault"},
      {v1::RunRecord::HALTED, "IDLE"},       {v1::RunRecord::REPLACED, "IDLE"},
      {v1::RunRecord::ACTIVE, "RUNNING"}};
  EXPECT_EQ(steps.back().value("status", "fault"), endings.at(history.run.state()));

  std::map<std::string, int64_t> begun;
  for (const Json& step : steps) {
    for (const Json& call : step["calls"]) ++begun[call.value("start", "")];
  }
  // A hold may keep a Start from the robot, and each interruption may send it once more.
  std::map<std::string, int64_t> finished;
  for (const v1::Event& event : history.events) {
    if (event.kind() == v1::Event::ACTION_STARTED) {
      EXPECT_GT(begun[event.node()], 0) << event.node();
    } else if (event.kind() == v1::Event::ACTION_FINISHED) {
      EXPECT_LE(++finished[event.node()], begun[event.node()]) << event.node();
    }
  }
}

void Replay(const cli::RunHistory& history, const v1::Revision& revision, Tally& tally) {
  const cli::ExportedCase exported = cli::ExportCase(history, revision);
  SCOPED_TRACE(exported.text);
  const absl::StatusOr<cli::Scenario> scenario = cli::ParseScenario(exported.text, "");
  ASSERT_EQ(scenario.status(), absl::OkStatus());
  EXPECT_EQ(scenario->warnings.size(), exported.inexact.size());
  const Json trace = cli::Simulate(*scenario);
  ++tally.runs;
  for (const std::string& reason : exported.inexact) ++tally.reasons[reason];
  if (!exported.inexact.empty()) return;

  ++tally.exact;
  ASSERT_FALSE(trace.contains("other_tree"));
  ASSERT_EQ(cli::FindMismatch(*scenario, trace), "");
  CompareWithEvents(history, trace["steps"]);
  for (const char* feature : {"\"restart\"", "\"continue\"", "\"drop\"", "\"timers\"", "\"expire\"",
                              "\"none\"", "held:", "interrupted", "{\"halt\":\""}) {
    tally.features[feature] += exported.text.find(feature) != std::string::npos ? 1 : 0;
  }
}

TEST(ExportedRunsTest, ACaseThatClaimsToBeExactReplaysWithTheSameCallsAndOutcome) {
  const char* const asked = std::getenv("GROVE_REPLAYS");
  const int wanted = asked != nullptr ? std::stoi(asked) : 1000;
  Tally tally;
  const Aftermath replay_all = [&](store::Store& disk, const std::set<std::string>& plans) {
    Archivist archivist(disk, plans);
    for (const cli::RunHistory& history : archivist.ReadRuns()) {
      if (!HasFailure()) Replay(history, archivist.RevisionOf(history), tally);
    }
  };
  for (uint64_t seed = 1; tally.runs < wanted && !HasFailure(); ++seed) {
    SCOPED_TRACE(fmt::format("see grove-simulation --replay {}", seed));
    if (World(seed, false, Plant::kNone).with_breakpoints) continue;  // Stops do not replay.
    const Verdict verdict = Simulate(seed, {.aftermath = replay_all});
    ASSERT_LT(seed, tally.runs + 100) << "the history has too few runs. " << verdict.failure;
  }
  std::cout << tally.exact << " of " << tally.runs << " runs are exact\n";
  for (const auto& [reason, count] : tally.reasons) std::cout << count << ": " << reason << "\n";
  for (const auto& [feature, count] : tally.features) {
    std::cout << count << " exact cases have " << feature << "\n";
    EXPECT_GT(count, 0) << feature;
  }
  EXPECT_GT(tally.exact, tally.runs * 0.9);
}

}  // namespace
}  // namespace grove::simulation
