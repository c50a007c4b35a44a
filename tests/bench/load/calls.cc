#include "tests/bench/load/light_executor.h"
#include "tests/bench/load/scenarios.h"
#include "tests/bench/load/support.h"

namespace grove::bench {

void MeasureCalls(const Settings& /*settings*/) {
  constexpr int kTrees = 1000;
  // Many short rounds, since the machine's speed drifts within a second.
  constexpr int kRounds = 101;
  const Grove grove;
  const Bare bare;
  const Controller yardstick = Must(Controller::Connect(bare.connection()));
  const LightExecutor executor(grove.connection(), LightExecutor::Actions::kRunUntilHalted);
  grove.Load(0, kTrees, kGuardTree);
  v1::BatchTickRequest batch;
  for (int tree = 0; tree < kTrees; ++tree) batch.add_tree_ids(TreeId(tree));
  Must(grove.controller().BatchTick(batch));
  AwaitThat("every action runs", [&] { return executor.starts() == kTrees; });

  const auto compare = [&](const std::string& measure, double limit, int calls,
                           const std::function<void()>& to_grove,
                           const std::function<void()>& to_bare) {
    std::vector<double> grove_cpu;
    std::vector<double> bare_cpu;
    for (int round = 0; round < kRounds; ++round) {
      grove_cpu.push_back(CpuPerCall(grove.pid(), calls, to_grove));
      bare_cpu.push_back(CpuPerCall(bare.pid(), calls, to_bare));
    }
    PrintRatio(measure, grove_cpu, bare_cpu, limit);
  };
  const auto running = [](const auto& result) {
    if (result.status() != v1::RUNNING || !result.waiting_for().empty()) {
      throw std::runtime_error("a tree is not running: " + result.DebugString());
    }
  };
  int next = 0;
  compare(
      "Server CPU for a Tick, against an empty call", 1.1, 250,
      [&] { running(Must(grove.controller().Tick(TreeId(next++ % kTrees)))); },
      [&] { Must(yardstick.ListHolds({})); });
  compare(
      "Server CPU for a BatchTick of 1,000, against an echo", 2, 25,
      [&] { running(Must(grove.controller().BatchTick(batch)).results().at(kTrees - 1)); },
      [&] { running(Must(yardstick.BatchTick(batch)).results().at(kTrees - 1)); });
}

}  // namespace grove::bench
