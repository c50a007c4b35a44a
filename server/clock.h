#pragma once

#include <chrono>
#include <ctime>

namespace grove::server {

inline std::chrono::nanoseconds UnixTime() {
  return std::chrono::system_clock::now().time_since_epoch();
}

// Unlike the steady clock, it goes on while the machine is suspended, as leases and ttls must.
inline std::chrono::nanoseconds SinceBoot() {
  timespec time{};
  clock_gettime(CLOCK_BOOTTIME, &time);
  return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

}  // namespace grove::server
