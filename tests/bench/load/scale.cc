#include <random>

#include "tests/bench/load/light_executor.h"
#include "tests/bench/load/probes.h"
#include "tests/bench/load/scenarios.h"
#include "tests/bench/load/support.h"

namespace grove::bench {
namespace {

constexpr char kTimedGuardTree[] =
    "<ReactiveSequence><A/><B/><Timeout msec='3600000'><Run/></Timeout></ReactiveSequence>";
constexpr int kSmallFleet = 1000;
// What a cost may grow by, for the caches that a larger fleet misses.
constexpr double kFlat = 2;

// The server's CPU for each, in microseconds.
struct Costs {
  double tick;
  double load;
  double match;
};

Costs MeasureCosts(const Grove& grove, int trees) {
  constexpr int kLoads = 200;
  const Controller& controller = grove.controller();
  std::minstd_rand random(1);
  std::vector<double> ticks;
  std::vector<double> loads;
  std::vector<double> matches;
  for (int round = 0; round < 5; ++round) {
    ticks.push_back(CpuPerCall(grove.pid(), 1000, [&] {
      Must(controller.Tick(TreeId(static_cast<int>(random() % trees))));
    }));
    loads.push_back(
        CpuPerCall(grove.pid(), 1, [&] { grove.Load(trees, trees + kLoads, kTimedGuardTree); }) /
        kLoads);
    ForEachConcurrently(trees, trees + kLoads,
                        [&](int tree) { Must(controller.UnloadTree(TreeId(tree))); });
    matches.push_back(
        CpuPerCall(grove.pid(), 200,
                   [&] {
                     v1::SetBlackboardRequest request;
                     request.set_selector(StrFormat("group=%d", random() % (trees / 100)));
                     *request.mutable_values() = Values{{"A", true}}.proto();
                     if (Must(controller.SetBlackboard(request)).tree_ids_size() != 100) {
                       throw std::runtime_error("a selector did not match its hundred trees");
                     }
                   }) /
        100);
  }
  return {Median(ticks), Median(loads), Median(matches)};
}

void PrintGrowth(const std::string& measure, double small, double large) {
  PrintRow(measure, StrFormat("%.2fx (%.2f us against %.2f us)", large / small, large, small),
           StrFormat("flat: at most %gx", kFlat), large / small <= kFlat);
}

double LoadTimePerNode(const Grove& grove, int nodes) {
  std::vector<double> times;
  for (int variant = 0; variant < 5; ++variant) {
    const std::string xml = LargeTree(nodes, variant);
    const Time begun = Clock::now();
    Must(grove.controller().LoadTree("large", xml));
    times.push_back(Microseconds(Clock::now() - begun) / nodes);
    Must(grove.controller().UnloadTree("large"));
  }
  return Median(times);
}

}  // namespace

void MeasureScale(const Settings& settings) {
  const Grove grove;
  const LightExecutor executor(grove.connection(), LightExecutor::Actions::kRunUntilHalted);
  const auto grow = [&](int from, int to) {
    grove.LoadAndRun(from, to, kTimedGuardTree);
    AwaitThat("every action runs", [&] { return executor.starts() == to; });
  };
  grow(0, 1);
  const double first_threads = ProcessFigure(grove.pid(), "Threads");
  const double first_kib = ProcessFigure(grove.pid(), "VmRSS");
  grow(1, kSmallFleet);
  const Costs small = MeasureCosts(grove, kSmallFleet);
  grow(kSmallFleet, settings.trees);

  std::this_thread::sleep_for(1s);
  constexpr Duration kIdle = 5s;
  const double idle = 100 *
                      CpuPerCall(grove.pid(), 1, [&] { std::this_thread::sleep_for(kIdle); }) /
                      Microseconds(kIdle);
  const double bytes = (ProcessFigure(grove.pid(), "VmRSS") - first_kib) * 1024 / settings.trees;
  const double threads = ProcessFigure(grove.pid(), "Threads");
  const std::string fleet = StrFormat("%d running trees with timers", settings.trees);
  PrintRow(fleet + ": RSS each", StrFormat("%.0f bytes", bytes), "at most 4,000", bytes <= 4000);
  PrintRow(fleet + ": idle CPU", StrFormat("%.2f%% of a core", idle), "under 1%", idle < 1);
  PrintRow(fleet + ": threads", StrFormat("%.0f", threads),
           StrFormat("at most %.0f, as with one", first_threads), threads <= first_threads);

  const Costs large = MeasureCosts(grove, settings.trees);
  if (executor.halts() > 0) throw std::runtime_error("some actions were halted");
  const std::string sizes = StrFormat(", %d trees against %d", settings.trees, kSmallFleet);
  PrintGrowth("Server CPU for a tick" + sizes, small.tick, large.tick);
  PrintGrowth("Server CPU for a load" + sizes, small.load, large.load);
  PrintGrowth("Server CPU for a selector match" + sizes, small.match, large.match);
  const double per_node = LoadTimePerNode(grove, 5000);
  PrintGrowth("Load time for a node, 50,000 nodes against 5,000", per_node,
              LoadTimePerNode(grove, 50'000));
}

void MeasureMillion(const Settings& settings) {
  const int trees = settings.most_trees;
  const Grove grove;
  HaltProbe probe(grove);
  const LightExecutor executor(grove.connection(), LightExecutor::Actions::kRunUntilHalted);
  const double first_kib = ProcessFigure(grove.pid(), "VmRSS");
  const Time begun = Clock::now();
  grove.LoadAndRun(0, trees, kGuardTree);
  AwaitThat("every action runs", [&] { return executor.starts() == trees; });
  const Duration taken = Clock::now() - begun;
  const double bytes = (ProcessFigure(grove.pid(), "VmRSS") - first_kib) * 1024 / trees;
  std::vector<double> halts(200);
  for (double& halt : halts) halt = probe.Flip(1ms).to_executor;
  PrintRow("Memory for a running guard tree", StrFormat("%.0f bytes of RSS", bytes),
           "at most 2,048", bytes <= 2048);
  PrintRow("Running trees on one server",
           StrFormat("%d, started in %.0f s; halt p99 among them %.0f us",
                     executor.starts() - executor.halts(), taken / 1.0s, Percentile(halts, 0.99)),
           "1,000,000", executor.halts() == 0 && trees >= 1'000'000);
}

}  // namespace grove::bench
