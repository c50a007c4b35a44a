#pragma once

#include <map>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "google/protobuf/duration.pb.h"
#include "google/protobuf/struct.pb.h"
#include "google/protobuf/timestamp.pb.h"
#include "grove/client/clock.h"

namespace grove::cli {

// Splits each KEY=VALUE at its first `=`. A key may appear once.
absl::StatusOr<std::map<std::string, std::string>> ParsePairs(
    const std::vector<std::string>& pairs);

// Adds each KEY=VALUE to `values`. A value is JSON if it is true, false, null or a number, or
// begins with `{`, `[` or `"`; anything else is text.
absl::Status ParseValues(const std::vector<std::string>& pairs, google::protobuf::Struct* values);

google::protobuf::Duration ToProto(Duration duration);
google::protobuf::Timestamp ToProto(absl::Time time);

}  // namespace grove::cli
