#pragma once

#include <map>
#include <mutex>
#include <optional>
#include <string>

#include "tests/bench/load/support.h"

namespace grove::bench {

// Trees under Run that one executor serves, with the default lease. Each has the label fleet=NAME,
// and an action that takes the key `input` and runs until the tree's guard fails.
class GuardedRobots {
 public:
  // Returns once every action runs.
  GuardedRobots(const ConnectionOptions& connection, std::string name, int trees);

  // Fails the guards of `count` trees, evenly over `span` and without waiting for the server, so
  // that no stall can hide between two samples. Returns the longest time from a reading to its
  // action's halt, or infinity if one has not come 15 s later. In milliseconds.
  double WorstHalt(int count, Duration span);

  // The most times that one action was halted before its guard failed.
  int leases_lost() const;

 private:
  struct Robot {
    bool running = false;
    std::optional<Time> guard_failed;
    Duration halt_took = {};
    int false_halts = 0;
  };

  std::string Id(int number) const { return StrFormat("%s-%d", name_, number); }
  Outcome Act(ActionContext& context);
  int Count(const std::function<bool(const Robot&)>& matches) const;

  const std::string name_;
  mutable std::mutex mutex_;
  std::map<std::string, Robot> robots_;
  Feeder feeder_;
  Executor executor_;
};

}  // namespace grove::bench
