#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>

#include "google/protobuf/duration.pb.h"

// Protobuf's TimeUtil overflows on durations that the wire allows.
namespace grove::wire {

inline google::protobuf::Duration ToProto(std::chrono::nanoseconds duration) {
  google::protobuf::Duration proto;
  proto.set_seconds(duration / std::chrono::seconds(1));
  proto.set_nanos(static_cast<int32_t>((duration % std::chrono::seconds(1)).count()));
  return proto;
}

// Saturates at ten years either way, so that sums of times cannot overflow.
inline std::chrono::nanoseconds FromProto(const google::protobuf::Duration& proto) {
  constexpr std::chrono::seconds kLongest = std::chrono::days(3650);
  return std::clamp(std::chrono::seconds(proto.seconds()), -kLongest, kLongest) +
         std::chrono::nanoseconds(proto.nanos());
}

}  // namespace grove::wire
