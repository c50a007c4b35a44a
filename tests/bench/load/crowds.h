#pragma once

#include "tests/bench/load/crowd/crowd.h"
#include "tests/bench/load/own_core.h"
#include "tests/bench/load/scenarios.h"
#include "tests/bench/load/support.h"

// What the scenarios with a crowd share.
namespace grove::bench {

// The thread that is given a core to itself, or the crowd would often share it.
inline constexpr char kLoopThread[] = "grove-loop";

inline constexpr double kSlowestHalt = 100'000;  // Microseconds, at p99.

// Has `count` robots join at a pace that a server can follow, and returns once most that it has
// admitted are at work.
void Gather(Crowd& crowd, int count);

// A crowd's time with one server.
struct Shift {
  // Watches for `length`.
  Shift(Crowd& crowd, pid_t server, Duration length);

  bool undisturbed() const {
    return tally.false_halts + tally.lost_leases + tally.lost_connections == 0;
  }
  bool served() const { return undisturbed() && halt(0.99) < kSlowestHalt; }
  double halt(double fraction) const { return Percentile(tally.halts, fraction); }
  // Microseconds of the server's CPU for each robot and second.
  double robot_cost() const { return server_cores * 1e6 / robots; }
  std::string Disturbances() const;
  std::string Describe() const;

  CrowdTally tally;
  int robots = 0;  // Connected at the end.
  double server_cores = 0;
  double own_cores = 0;
};

// --capacity, or the most robots that MeasureCapacity has seen one core serve. It runs that if need
// be.
int Capacity(const Settings& settings);
inline int SeventyPercent(int capacity) { return capacity * 7 / 10; }

}  // namespace grove::bench
