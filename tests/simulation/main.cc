#include <fmt/format.h>

#include <algorithm>
#include <cstdio>
#include <string>
#include <vector>

#include "absl/strings/numbers.h"
#include "tests/simulation/scenario.h"

namespace grove::simulation {
namespace {

constexpr const char* kUsage =
    "usage: grove-simulation --seeds COUNT [FIRST]   runs that many seeds\n"
    "       grove-simulation --replay SEED           prints all that happens in one\n"
    "  --three-servers   runs only the seeds that have three servers, which is every third\n"
    "  --python          the robots run the Python SDK's protocol logic\n";

int RunSeeds(uint64_t first, uint64_t count, bool three_servers, bool python) {
  constexpr int kMostFailures = 10;
  Verdict total;
  int failures = 0;
  uint64_t done = 0;
  uint64_t seed = first;
  for (; done < count && failures < kMostFailures; ++seed) {
    if (three_servers && !HasThreeServers(seed)) continue;
    const Verdict verdict = Simulate(seed, {.sdk = python ? PythonSdk() : CppSdk()});
    ++done;
    total.events += verdict.events;
    total.actions += verdict.actions;
    total.crashes += verdict.crashes;
    total.handovers += verdict.handovers;
    if (verdict.failure.empty()) continue;
    ++failures;
    fmt::print("seed {0}: {1} (grove-simulation {2}--replay {0})\n", seed, verdict.failure,
               python ? "--python " : "");
    std::fflush(stdout);
  }
  fmt::print("{} seeds from {} to {}, {} failed: {} events, {} actions, {} crashes, {} handovers\n",
             done, first, seed - 1, failures, total.events, total.actions, total.crashes,
             total.handovers);
  return failures == 0 ? 0 : 1;
}

int Main(std::vector<std::string> words) {
  const bool python = std::erase(words, "--python") > 0;
  const bool three_servers = std::erase(words, "--three-servers") > 0;
  uint64_t number = 0;
  uint64_t first = 1;
  const bool has_numbers =
      words.size() >= 2 && absl::SimpleAtoi(words[1], &number) &&
      (words.size() == 2 || (words.size() == 3 && absl::SimpleAtoi(words[2], &first)));
  if (has_numbers && words[0] == "--seeds") return RunSeeds(first, number, three_servers, python);
  if (has_numbers && words[0] == "--replay") {
    const Choices choices = {.sdk = python ? PythonSdk() : CppSdk(), .trace = true};
    return Simulate(number, choices).failure.empty() ? 0 : 1;
  }
  fmt::print(stderr, "{}", kUsage);
  return 2;
}

}  // namespace
}  // namespace grove::simulation

int main(int argc, char** argv) { return grove::simulation::Main({argv + 1, argv + argc}); }
