#pragma once

#include <chrono>

namespace grove {

// Every time in the SDK's interface is on the steady clock, so setting the date changes nothing.
// Leases and ttls also count the time for which the machine was suspended.
using Clock = std::chrono::steady_clock;
using Time = Clock::time_point;
using Duration = Clock::duration;

}  // namespace grove
