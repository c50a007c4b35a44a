#include "tests/bench/load/crowds.h"
#include "tests/bench/load/light_executor.h"
#include "tests/bench/load/probes.h"
#include "tests/store/postgres_server.h"

namespace grove::bench {
namespace {

// Serves calls by the time that it is made.
struct Member : Grove {
  explicit Member(const std::string& url) : Grove(url) {
    AwaitThat("the fleet is served", [this] { return controller().ListHolds({}).ok(); });
  }
};

// Two servers of one database.
struct Pair {
  explicit Pair(const std::string& url) : owner(url), other(url) {}

  Member owner;
  const Member other;
};

}  // namespace

void MeasureTakeover(const Settings& /*settings*/) {
  constexpr int kTrees = 10'000;
  e2e::PostgresServer database;
  std::vector<double> seconds;
  int disturbed = 0;
  for (int round = 0; round < 3; ++round) {
    database.Call({"reset"});
    Pair pair(database.url());
    const LightExecutor executor(pair.other.connection(), LightExecutor::Actions::kRunUntilHalted);
    pair.owner.LoadAndRun(0, kTrees, kGuardTree);
    AwaitThat("every action runs", [&] { return executor.starts() == kTrees; });

    const int welcomes = executor.welcomes();
    const Time killed = Clock::now();
    pair.owner.server().Kill();
    AwaitThat("the last tree is back with its action", [&] {
      const absl::StatusOr<v1::Tree> tree = pair.other.controller().GetTree(TreeId(kTrees - 1));
      return tree.ok() && tree->running_size() == 1;
    });
    seconds.push_back((Clock::now() - killed) / 1.0s);
    AwaitThat("the executor is back", [&] { return executor.welcomes() > welcomes; });
    Note(StrFormat("served after %.2f s, and the one executor of them all welcomed after %.2f s",
                   seconds.back(), (Clock::now() - killed) / 1.0s));
    std::this_thread::sleep_for(500ms);
    disturbed += executor.halts() + executor.starts() - kTrees;
  }
  const double slowest = Percentile(seconds, 1);
  PrintRow("Takeover of 10,000 running trees after kill -9",
           StrFormat("%.2f s, the slowest of 3; %d actions disturbed", slowest, disturbed),
           "at most 1.5 s", slowest <= 1.5 && disturbed == 0);
}

void MeasurePostgres(const Settings& settings) {
  e2e::PostgresServer database;
  std::vector<double> shared;
  std::vector<double> lone;
  for (int round = 0; round < 3; ++round) {
    shared.push_back(StartsPerSecond(Member(database.url())));
    database.Call({"reset"});
    lone.push_back(StartsPerSecond(Grove()));
  }
  PrintRate("Durable action starts on PostgreSQL, against SQLite", shared, lone, 0.5);

  const Pair pair(database.url());
  const Grove sqlite;
  HaltProbe at_owner(pair.owner);
  HaltProbe on_sqlite(sqlite);
  std::vector<double> owner_halts;
  std::vector<double> sqlite_halts;
  for (int sample = 0; sample < 2 * settings.halt_samples; ++sample) {
    // Long enough for either store to have gone quiet.
    owner_halts.push_back(at_owner.Flip(3ms).to_executor);
    sqlite_halts.push_back(on_sqlite.Flip(3ms).to_executor);
  }
  PrintRatio("Sensor to halt at the owner, p50, against SQLite", {Median(owner_halts)},
             {Median(sqlite_halts)}, 1.1);
  Note(StrFormat("p99 %.0f us against %.0f us", Percentile(owner_halts, 0.99),
                 Percentile(sqlite_halts, 0.99)));
}

void MeasureForwarding(const Settings& /*settings*/) {
  // Few enough for two servers and the robots on two cores.
  constexpr int kRobots = 500;
  const e2e::PostgresServer database;
  const Pair pair(database.url());
  pair.owner.LoadAndRun(0, kRobots, kCrowdTree);
  Crowd crowd(pair.other.connection().address);
  Gather(crowd, kRobots);
  const Duration owner_before = CpuTime(pair.owner.pid());
  const Shift shift(crowd, pair.other.pid(), 10s);
  const double owner_cost = Microseconds(CpuTime(pair.owner.pid()) - owner_before) / 10 / kRobots;
  Note(shift.Describe());
  PrintRow("CPU for a robot's second through another server",
           StrFormat("%.0f us there and %.0f us at the owner; halt p50 %.0f us", shift.robot_cost(),
                     owner_cost, shift.halt(0.5)),
           "no robot disturbed", shift.undisturbed() && shift.robots == kRobots);
}

}  // namespace grove::bench
