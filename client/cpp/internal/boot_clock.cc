#include "grove/client/internal/boot_clock.h"

#include <ctime>

namespace grove::client_internal {
namespace {

// Less than this between two clocks is the time taken to read them.
constexpr Duration kShortestSuspend = std::chrono::milliseconds(1);

// Never too much, as the steady clock is read second.
Duration TimeSuspended() {
  const Time boot = BootTime();
  return boot - Clock::now();
}

}  // namespace

Time BootTime() {
  timespec now{};
  clock_gettime(CLOCK_BOOTTIME, &now);
  return Time(std::chrono::seconds(now.tv_sec) + std::chrono::nanoseconds(now.tv_nsec));
}

SuspendLog::SuspendLog() : offset_(TimeSuspended()) {}

void SuspendLog::Look() {
  if (const Duration offset = TimeSuspended(); offset > offset_ + kShortestSuspend) {
    suspends_.emplace_back(Clock::now(), std::exchange(offset_, offset));
  }
}

Time SuspendLog::ToBootTime(Time moment) {
  Look();
  for (const auto& [noticed, offset] : suspends_) {
    if (moment < noticed) return moment + offset;
  }
  return moment + offset_;
}

}  // namespace grove::client_internal
