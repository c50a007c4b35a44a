#include <atomic>
#include <deque>
#include <iostream>
#include <sstream>

#include "tests/bench/load/probes.h"
#include "tests/bench/load/scenarios.h"

namespace grove::bench {
namespace {

constexpr char kWorkForever[] = R"(<ReactiveSequence><Condition ID="IsClear"/>
    <Repeat num_cycles="-1"><Action ID="Work"/></Repeat></ReactiveSequence>)";
constexpr Duration kFeedPeriod = 100ms;
constexpr Duration kReadingTtl = 1s;
constexpr Duration kWorkTime = 5s;

struct Tally {
  std::atomic<int> finished = 0;
  // Nothing in the scenario asks for a halt, so each one is a false hold or a lost lease.
  std::atomic<int> halted = 0;
  std::atomic<int> problems = 0;
};

// A feeder and an executor with the default lease, each on its own connection.
class Robot {
 public:
  Robot(const ConnectionOptions& connection, const std::string& id, Duration first_work,
        Tally& tally)
      : feeder_(Must(Feeder::Connect(
            connection, {.feeder_id = id, .tree_id = id, .on_status = Counting(tally)}))),
        work_(first_work),
        executor_(connection, {.executor_id = id, .tree_ids = {id}, .on_status = Counting(tally)}) {
    executor_.AddAction("Work",
                        [this, &tally](ActionContext& context) {
                          const bool finished = context.SleepFor(work_.exchange(kWorkTime));
                          ++(finished ? tally.finished : tally.halted);
                          return finished;
                        },
                        {.on_interrupt = OnInterrupt::kResume});
    Must(executor_.Start());
    Must(executor_.WaitUntilConnected(1min));
  }

  void Feed(int step) {
    Must(feeder_.Set({{"IsClear", true}, {"battery", 100 - step % 100}, {"x", step}, {"y", -step}},
                     kReadingTtl));
  }

 private:
  static std::function<void(const absl::Status&)> Counting(Tally& tally) {
    return [&tally](const absl::Status& status) { tally.problems += status.ok() ? 0 : 1; };
  }

  Feeder feeder_;
  std::atomic<Duration> work_;
  Executor executor_;
};

// Spreads the robots' readings evenly over each period.
void FeedAll(std::deque<Robot>& robots, const std::stop_token& stop) {
  Time due = Clock::now();
  for (int step = 0; !stop.stop_requested(); ++step) {
    for (Robot& robot : robots) {
      std::this_thread::sleep_until(due += kFeedPeriod / robots.size());
      robot.Feed(step);
    }
  }
}

struct Soak {
  bool clean() const { return halted == 0 && problems == 0 && finished >= expected * 9 / 10; }
  std::string Describe() const {
    return StrFormat("%d false halts, %d lost connections or leases, %d of %d actions", halted,
                     problems, finished, expected);
  }

  int halted = 0;
  int problems = 0;
  int finished = 0;
  int expected = 0;
  double middle_kib = 0;
  double last_kib = 0;
  std::vector<double> halt_latencies;
};

Soak RunFleet(int count, Duration length) {
  Grove grove;
  HaltProbe probe(grove);
  grove.Load(0, count, kWorkForever);
  e2e::Process robots = StartChild({"robots", std::to_string(count), grove.connection().address});
  robots.output().Await("ready");
  ForEachConcurrently(0, count,
                      [&](int number) { Must(grove.controller().Run(TreeId(number), "shift")); });

  Soak soak;
  const Duration server_cpu = CpuTime(grove.pid());
  const Duration own_cpu = CpuTime(robots.pid());
  const Time begun = Clock::now();
  while (Clock::now() < begun + length) {
    soak.halt_latencies.push_back(probe.Flip(50ms).to_executor);
    if (Clock::now() < begun + length / 2 || soak.middle_kib == 0)
      soak.middle_kib = ProcessFigure(grove.pid(), "VmRSS");
  }
  soak.last_kib = ProcessFigure(grove.pid(), "VmRSS");
  robots.WriteLine("report");
  std::istringstream(robots.output().Await("tally ")) >> soak.halted >> soak.problems >>
      soak.finished;
  soak.expected = static_cast<int>(length * count / kWorkTime);
  const double percent = 100 / Microseconds(Clock::now() - begun);
  Note(StrFormat(
      "%d robots: %s; halt p50 %.0f us, p99 %.0f us; the server used %.0f%% of a core and the "
      "robots %.0f%%",
      count, soak.Describe(), Median(soak.halt_latencies), Percentile(soak.halt_latencies, 0.99),
      Microseconds(CpuTime(grove.pid()) - server_cpu) * percent,
      Microseconds(CpuTime(robots.pid()) - own_cpu) * percent));
  return soak;
}

}  // namespace

void BeRobots(int count, const std::string& address) {
  Tally tally;
  std::deque<Robot> robots;
  for (int number = 0; number < count; ++number) {
    robots.emplace_back(ConnectionOptions{.address = address}, TreeId(number),
                        kWorkTime * (number + 1) / count, tally);
  }
  const std::jthread sensors([&](const std::stop_token& stop) { FeedAll(robots, stop); });
  std::cout << "ready" << std::endl;
  for (std::string line; std::getline(std::cin, line);) {
    std::cout << "tally " << tally.halted << " " << tally.problems << " " << tally.finished
              << std::endl;
  }
}

void MeasureFleet(const Settings& settings) {
  const Soak soak = RunFleet(settings.robots, 1s * settings.soak_seconds);
  const std::string fleet =
      StrFormat("%d robots at 10 Hz for %d s", settings.robots, settings.soak_seconds);
  PrintRow(fleet,
           StrFormat("%s; halt p50 %.0f us, p99 %.0f us", soak.Describe(),
                     Median(soak.halt_latencies), Percentile(soak.halt_latencies, 0.99)),
           "no false hold or lost lease", soak.clean());
  const double growth = 100 * (soak.last_kib / soak.middle_kib - 1);
  PrintRow(fleet + ": RSS over the second half",
           StrFormat("%+.1f%% to %.0f MiB", growth, soak.last_kib / 1024), "flat: at most +5%",
           growth <= 5);
}

}  // namespace grove::bench
