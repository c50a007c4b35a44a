#pragma once

#include <algorithm>
#include <chrono>

#include "grove/client/clock.h"
#include "grove/wire/durations.h"

namespace grove::client_internal {

using wire::FromProto;
using wire::ToProto;

// `start + duration`, where Duration::max() may stand for "for ever".
inline Time After(Time start, Duration duration) {
  return start + std::min<Duration>(duration, std::chrono::years(100));
}

}  // namespace grove::client_internal
