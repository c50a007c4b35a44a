#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>

#include "google/protobuf/duration.pb.h"
#include "grove/client/clock.h"

namespace grove::client_internal {

inline google::protobuf::Duration ToProto(Duration duration) {
  const auto seconds = std::chrono::duration_cast<std::chrono::seconds>(duration);
  google::protobuf::Duration proto;
  proto.set_seconds(seconds.count());
  proto.set_nanos(static_cast<int32_t>((duration - seconds) / std::chrono::nanoseconds(1)));
  return proto;
}

// Saturates at a century either way, so that sums of a few results cannot overflow.
inline Duration FromProto(const google::protobuf::Duration& proto) {
  constexpr std::chrono::seconds kLongest = std::chrono::years(100);
  return std::clamp(std::chrono::seconds(proto.seconds()), -kLongest, kLongest) +
         std::chrono::nanoseconds(proto.nanos());
}

// `start + duration`, where Duration::max() may stand for "for ever".
inline Time After(Time start, Duration duration) {
  return start + std::min<Duration>(duration, std::chrono::years(100));
}

}  // namespace grove::client_internal
