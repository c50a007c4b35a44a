#pragma once

#include <algorithm>
#include <random>
#include <utility>

#include "grove/client/clock.h"

namespace grove::client_internal {

inline constexpr Duration kMinReconnectDelay = std::chrono::milliseconds(100);
inline constexpr Duration kMaxReconnectDelay = std::chrono::milliseconds(500);

// Drawn afresh by each client, so that a fleet does not come back in step.
inline Duration RandomBetween(Duration least, Duration most) {
  thread_local std::minstd_rand random{std::random_device()()};
  return Duration(
      std::uniform_int_distribution<Duration::rep>(least.count(), most.count())(random));
}

// The pauses between attempts that keep failing.
class Backoff {
 public:
  Duration Next() {
    const Duration most = std::exchange(most_, std::min(most_ * 2, kMaxReconnectDelay));
    return RandomBetween(most / 4, most);
  }

 private:
  Duration most_ = kMinReconnectDelay;
};

}  // namespace grove::client_internal
