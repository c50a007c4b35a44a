#pragma once

#include <string_view>

#include "google/protobuf/duration.pb.h"
#include "google/protobuf/struct.pb.h"
#include "server/fleet/base.h"

// Checks of what clients send. `field` names it in the error.
namespace grove::fleet {

// An ID or a key: 1 to 128 bytes, with no control characters.
absl::Status CheckName(std::string_view field, std::string_view name);

// The keys are names, the numbers finite, and each value within the limits on size and depth.
absl::Status CheckValues(std::string_view field, const google::protobuf::Struct& values,
                         const Limits& limits);

// `fallback` if the field is not `present`. It must be positive.
absl::StatusOr<Duration> PositiveDuration(std::string_view field, bool present,
                                          const google::protobuf::Duration& duration,
                                          Duration fallback);

// How long a call may wait: what it asks, or else `fallback`, and no longer than `patience`.
absl::StatusOr<Duration> WaitDuration(bool present, const google::protobuf::Duration& wait,
                                      Duration fallback, Duration patience);

absl::StatusOr<size_t> PageSize(int32_t page_size);

}  // namespace grove::fleet
