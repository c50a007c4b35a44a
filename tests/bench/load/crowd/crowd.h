#pragma once

#include <deque>
#include <random>
#include <string>

#include "tests/bench/load/crowd/robot.h"

namespace grove::bench {

// Thousands of robots on one thread, each with a loopback address of its own. Robot N serves
// TreeId(N), which must run kCrowdTree. Fifty times a second one of them fails its guard.
class Crowd final : private Reactor::Client {
 public:
  enum class Sdk { kCurrent, kReleased };

  // `address` is 127.0.0.1:PORT.
  explicit Crowd(const std::string& address);

  // More robots join, evenly over `time`, until there are `count`.
  void Grow(int count, Duration time, Sdk sdk = Sdk::kCurrent);
  // The last to have joined leave without a word, until there are `count`.
  void Shrink(int count);
  void SetFeedPeriod(Duration period);
  void LoseConnections();

  int connected();
  int working();
  // Since the last call. A halt that is over a second late counts, with its time so far.
  CrowdTally TakeTally();

 private:
  void OnDue(Time now) override;
  int Count(bool (CheapRobot::*state)() const);

  sockaddr_in server_ = {};
  CrowdCommons commons_;
  std::deque<CheapRobot> robots_;
  std::vector<CheapRobot*> present_;
  std::minstd_rand random_{1};
  Reactor reactor_;  // Last, so that its thread ends first.
};

}  // namespace grove::bench
