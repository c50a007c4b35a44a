#include "tests/bench/load/crowds.h"

#include <unistd.h>

namespace grove::bench {
namespace {

constexpr int kCrowdRounds = 3;

int measured_capacity = 0;

// The server refuses no one, as the bare one does not.
Shift GroveShift(const Settings& settings, int robots, Duration length) {
  const Grove grove(Grove::Store::kOn, settings.server, {"--max-load", "100"});
  grove.LoadAndRun(0, robots, kCrowdTree);
  const OwnCore core(grove.pid(), kLoopThread);
  Crowd crowd(grove.connection().address);
  Gather(crowd, robots);
  Shift shift(crowd, grove.pid(), length);
  Note("Grove: " + shift.Describe());
  return shift;
}

Shift BareShift(int robots, Duration length) {
  const Bare bare(Bare::Serves::kCrowd);
  const OwnCore core(bare.pid());
  Crowd crowd(bare.connection().address);
  Gather(crowd, robots);
  Shift shift(crowd, bare.pid(), length);
  Note("bare:  " + shift.Describe());
  return shift;
}

}  // namespace

void Gather(Crowd& crowd, int count) {
  const Duration joining = 1500us * count;
  crowd.Grow(count, joining);
  std::this_thread::sleep_for(joining + 1s);
  AwaitThat("the robots are at work",
            [&] { return crowd.working() >= std::max(1, crowd.connected() * 95 / 100); });
}

Shift::Shift(Crowd& crowd, pid_t server, Duration length) {
  crowd.TakeTally();
  const Duration server_before = CpuTime(server);
  const Duration own_before = CpuTime(getpid());
  const Time begun = Clock::now();
  std::this_thread::sleep_for(length);
  const double elapsed = Microseconds(Clock::now() - begun);
  server_cores = Microseconds(CpuTime(server) - server_before) / elapsed;
  own_cores = Microseconds(CpuTime(getpid()) - own_before) / elapsed;
  tally = crowd.TakeTally();
  robots = crowd.connected();
}

std::string Shift::Disturbances() const {
  return StrFormat("%d false halts, %d lost leases, %d lost connections", tally.false_halts,
                   tally.lost_leases, tally.lost_connections);
}

std::string Shift::Describe() const {
  return StrFormat(
      "%d robots, %d actions, %s, %d refusals; halt p50 %.0f us, p99 %.0f us of %d; the server "
      "used %.2f cores and the robots %.2f",
      robots, tally.finished, Disturbances(), tally.refusals, halt(0.5), halt(0.99),
      tally.halts.size(), server_cores, own_cores);
}

int Capacity(const Settings& settings) {
  if (settings.capacity > 0) return settings.capacity;
  if (measured_capacity == 0) MeasureCapacity(settings);
  return measured_capacity;
}

void MeasureCapacity(const Settings& settings) {
  int robots = settings.crowd;
  std::vector<double> grove_costs;
  std::vector<double> bare_costs;
  while (std::ssize(grove_costs) < kCrowdRounds) {
    const Shift shift = GroveShift(settings, robots, kCrowdWorkTime);
    if (shift.served()) {
      grove_costs.push_back(shift.robot_cost());
      bare_costs.push_back(BareShift(robots, kCrowdWorkTime).robot_cost());
      continue;
    }
    // A server that falls behind takes several messages at once, and so only seems cheaper.
    grove_costs.clear();
    bare_costs.clear();
    robots = robots * 9 / 10;
    if (robots < 200) throw std::runtime_error("the machine is too busy to serve any crowd");
  }
  const int for_a_core = static_cast<int>(1e6 / Median(grove_costs));
  measured_capacity = std::min(for_a_core, robots);
  PrintRow("Robots for each server core",
           StrFormat("%d, from the CPU for %d, the most that were served %d times running",
                     for_a_core, robots, kCrowdRounds),
           "at least 2,000", measured_capacity >= 2000);
  PrintRatio("Server CPU for a robot's second, against the bare server", grove_costs, bare_costs,
             1.25);
}

void MeasureLoadedHalts(const Settings& settings) {
  const int robots = SeventyPercent(Capacity(settings));
  std::vector<double> grove_halts;
  std::vector<double> bare_halts;
  for (int round = 0; round < kCrowdRounds; ++round) {
    grove_halts.push_back(GroveShift(settings, robots, 10s).halt(0.99));
    bare_halts.push_back(BareShift(robots, 10s).halt(0.99));
  }
  PrintRatio(StrFormat("Halt p99 among %d robots, 70%% of capacity, against a relay", robots),
             grove_halts, bare_halts, 1.5);
}

}  // namespace grove::bench
