#pragma once

#include <utility>
#include <vector>

#include "grove/client/clock.h"

namespace grove::client_internal {

// Timed waits stand still during a suspend, so one that guards a lease lasts no longer than this.
inline constexpr Duration kResumeCheckInterval = std::chrono::milliseconds(100);

// The clock of sessions, links and their timers. Unlike Clock it counts a suspend, during which the
// server's clock goes on. Never compare its readings with Clock's.
Time BootTime();

// Turns past readings of Clock into boot time, never later than they were. Not thread-safe.
class SuspendLog {
 public:
  SuspendLog();

  // Due often: a moment between a resume and the next look counts as before the suspend.
  void Look();
  Time ToBootTime(Time moment);

 private:
  Duration offset_;
  // When each suspend was noticed, and the offset before it. Oldest first.
  std::vector<std::pair<Time, Duration>> suspends_;
};

}  // namespace grove::client_internal
