#include "tests/bench/load/light_executor.h"
#include "tests/bench/load/scenarios.h"
#include "tests/bench/load/support.h"

namespace grove::bench {
namespace {

double StartsPerSecond(Grove::Store store) {
  const Grove grove(store);
  grove.LoadAndRun(0, 1000, "<Repeat num_cycles='-1'><Action ID='Run'/></Repeat>");
  const LightExecutor executor(grove.connection(), LightExecutor::Actions::kSucceedAtOnce);
  std::this_thread::sleep_for(500ms);
  const int before = executor.starts();
  const Time begun = Clock::now();
  std::this_thread::sleep_for(2s);
  return (executor.starts() - before) / ((Clock::now() - begun) / 1.0s);
}

}  // namespace

void MeasureRecovery(const Settings& /*settings*/) {
  constexpr int kTrees = 10'000;
  Grove grove;
  const LightExecutor executor(grove.connection(), LightExecutor::Actions::kRunUntilHalted);
  grove.LoadAndRun(0, kTrees, kGuardTree);
  AwaitThat("every action runs", [&] { return executor.starts() == kTrees; });

  std::vector<double> seconds;
  for (int round = 0; round < 3; ++round) {
    const int welcomes = executor.welcomes();
    grove.server().Kill();
    const Time begun = Clock::now();
    grove.server().Start();
    const v1::Tree tree =
        Must(Must(Controller::Connect(grove.connection())).GetTree(TreeId(kTrees - 1)));
    seconds.push_back((Clock::now() - begun) / 1.0s);
    if (tree.running_size() != 1) throw std::runtime_error("a tree came back without its action");
    AwaitThat("the executor is back", [&] { return executor.welcomes() > welcomes; });
    std::this_thread::sleep_for(500ms);
  }
  const int disturbed = executor.halts() + executor.starts() - kTrees;
  PrintRow("Recovery of 10,000 running trees after kill -9",
           StrFormat("%.2f s, %d actions disturbed", Median(seconds), disturbed), "at most 1 s",
           Median(seconds) <= 1 && disturbed == 0);
}

void MeasureStarts(const Settings& /*settings*/) {
  std::vector<double> durable;
  std::vector<double> in_memory;
  std::vector<double> ratios;
  for (int round = 0; round < 3; ++round) {
    durable.push_back(StartsPerSecond(Grove::Store::kOn));
    in_memory.push_back(StartsPerSecond(Grove::Store::kOff));
    ratios.push_back(durable.back() / in_memory.back());
  }
  PrintRow("Durable action starts across 1,000 trees, against in memory",
           StrFormat("%.2fx (%.0f a second against %.0f)", Median(ratios), Median(durable),
                     Median(in_memory)),
           "at least 0.5x", Median(ratios) >= 0.5);
}

}  // namespace grove::bench
