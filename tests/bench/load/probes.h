#pragma once

#include <condition_variable>
#include <memory>
#include <mutex>
#include <optional>

#include "tests/bench/load/support.h"

namespace grove::bench {

// Hands one value at a time to a thread that sleeps until it comes.
template <typename T>
class Handoff {
 public:
  void Give(T value) {
    const std::lock_guard lock(mutex_);
    value_ = value;
    given_.notify_one();
  }

  T Take() {
    std::unique_lock lock(mutex_);
    if (!given_.wait_for(lock, 1min, [this] { return value_.has_value(); })) {
      throw std::runtime_error("a probe got no answer");
    }
    return *std::exchange(value_, std::nullopt);
  }

 private:
  std::mutex mutex_;
  std::condition_variable given_;
  std::optional<T> value_;
};

// A robot on the SDK, under Run, whose guard is flipped to time the halt.
class HaltProbe {
 public:
  // In microseconds, from the call to Feeder::Set.
  struct Sample {
    double to_executor;
    double to_action;
  };

  explicit HaltProbe(const Grove& grove);

  // Starts the action, does nothing for `quiet`, and flips the guard.
  Sample Flip(Duration quiet);

 private:
  const Controller& controller_;
  int runs_ = 0;
  Handoff<bool> started_;
  // When the halt reached the executor, and the action.
  Handoff<std::pair<Time, Time>> halted_;
  Feeder feeder_;
  Executor executor_;
};

// Two plain gRPC clients of a bare server, on connections of their own. They are in a child
// process, or their reads and the halt probe's would pass through each other's polling thread.
class RelayProbe {
 public:
  RelayProbe();

  // Does nothing for `quiet`, and returns the microseconds from one's write to the other's read.
  double Relay(Duration quiet);

 private:
  Bare server_;
  e2e::Process clients_;
  size_t relays_ = 0;
};

}  // namespace grove::bench
