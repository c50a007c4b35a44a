#include "tests/bench/load/light_executor.h"
#include "tests/bench/load/probes.h"
#include "tests/bench/load/scenarios.h"
#include "tests/bench/load/support.h"

namespace grove::bench {
namespace {

// Its steps all differ, so the history folds none of them.
std::string VariedTree() {
  std::string steps;
  for (int step = 0; step < 50; ++step) steps += "<Action ID='Run'/>";
  return "<Repeat num_cycles='-1'><Sequence>" + steps + "</Sequence></Repeat>";
}

double HaltP99(HaltProbe& probe, int samples) {
  std::vector<double> microseconds(samples);
  for (double& sample : microseconds) sample = probe.Flip(1ms).to_executor;
  return Percentile(microseconds, 0.99);
}

}  // namespace

double StartsPerSecond(const Grove& grove, const std::string& xml) {
  grove.LoadAndRun(0, 1000, xml);
  const LightExecutor executor(grove.connection(), LightExecutor::Actions::kSucceedAtOnce);
  std::this_thread::sleep_for(500ms);
  const int before = executor.starts();
  const Time begun = Clock::now();
  std::this_thread::sleep_for(2s);
  return (executor.starts() - before) / ((Clock::now() - begun) / 1.0s);
}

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
  for (int round = 0; round < 3; ++round) {
    durable.push_back(StartsPerSecond(Grove()));
    in_memory.push_back(StartsPerSecond(Grove(Grove::Store::kOff)));
  }
  PrintRate("Durable action starts across 1,000 trees, against in memory", durable, in_memory, 0.5);
}

void MeasureAgainstBaseline(const Settings& settings) {
  if (settings.baseline.empty()) throw std::runtime_error("give --baseline");
  for (const auto& [steps, xml] : {std::pair("one repeating step", std::string(kRepeatingTree)),
                                   std::pair("50 different steps", VariedTree())}) {
    std::vector<double> own;
    std::vector<double> baseline;
    for (int round = 0; round < 3; ++round) {
      own.push_back(StartsPerSecond(Grove(), xml));
      baseline.push_back(StartsPerSecond(Grove(Grove::Store::kOn, settings.baseline), xml));
    }
    PrintRate(StrFormat("Durable action starts, %s, against the baseline", steps), own, baseline,
              0.8);
  }

  const Grove own_server;
  const Grove baseline_server(Grove::Store::kOn, settings.baseline);
  HaltProbe own_probe(own_server);
  HaltProbe baseline_probe(baseline_server);
  std::vector<double> own;
  std::vector<double> baseline;
  for (int round = 0; round < 7; ++round) {
    own.push_back(HaltP99(own_probe, settings.halt_samples));
    baseline.push_back(HaltP99(baseline_probe, settings.halt_samples));
  }
  PrintRatio("Sensor to halt, p99, against the baseline", own, baseline, 1.1);
}

}  // namespace grove::bench
