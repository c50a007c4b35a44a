#include <fmt/core.h>

#include <string>

#include "absl/strings/numbers.h"
#include "tests/simulation/scenario.h"

namespace {

constexpr const char* kUsage =
    "usage: grove-simulation --seeds COUNT [FIRST]   runs that many seeds\n"
    "       grove-simulation --replay SEED           prints all that happens in one\n"
    "With --python first, the robots run the Python SDK's protocol logic.\n";

grove::simulation::Sdk& ChooseSdk(bool python) {
  return python ? grove::simulation::PythonSdk() : grove::simulation::CppSdk();
}

int RunSeeds(uint64_t first, uint64_t count, bool python) {
  constexpr int kMostFailures = 10;
  grove::simulation::Verdict total;
  int failures = 0;
  uint64_t seed = first;
  for (; seed < first + count && failures < kMostFailures; ++seed) {
    const grove::simulation::Verdict verdict =
        grove::simulation::Simulate(seed, false, ChooseSdk(python));
    total.events += verdict.events;
    total.actions += verdict.actions;
    total.crashes += verdict.crashes;
    if (verdict.failure.empty()) continue;
    ++failures;
    fmt::print("seed {0}: {1} (grove-simulation {2}--replay {0})\n", seed, verdict.failure,
               python ? "--python " : "");
  }
  fmt::print("{} seeds, {} failed: {} events, {} actions, {} crashes\n", seed - first, failures,
             total.events, total.actions, total.crashes);
  return failures == 0 ? 0 : 1;
}

}  // namespace

int main(int argc, char** argv) {
  const bool python = argc > 1 && std::string(argv[1]) == "--python";
  if (python) {
    --argc;
    ++argv;
  }
  const std::string mode = argc > 1 ? argv[1] : "";
  uint64_t number = 0;
  uint64_t first = 1;
  const bool has_numbers = argc > 2 && absl::SimpleAtoi(argv[2], &number) &&
                           (argc == 3 || (argc == 4 && absl::SimpleAtoi(argv[3], &first)));
  if (has_numbers && mode == "--seeds") return RunSeeds(first, number, python);
  if (has_numbers && mode == "--replay") {
    return grove::simulation::Simulate(number, true, ChooseSdk(python)).failure.empty() ? 0 : 1;
  }
  fmt::print(stderr, "{}", kUsage);
  return 2;
}
