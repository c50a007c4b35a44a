#pragma once

#include <chrono>

namespace grove {

// Every time in the SDK is on the steady clock, so setting the date changes nothing.
using Clock = std::chrono::steady_clock;
using Time = Clock::time_point;
using Duration = Clock::duration;

}  // namespace grove
