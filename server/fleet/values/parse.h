#pragma once

#include <string_view>

#include "absl/container/flat_hash_map.h"
#include "google/protobuf/struct.pb.h"
#include "server/fleet/base/caller.h"
#include "server/fleet/base/limits.h"

namespace grove::fleet {

// Checks a client's values and converts them, sorted by key: the keys are names, the numbers
// finite, and each value within the limits on size and depth. `field` names them in the error.
// `parsed` may be null.
absl::StatusOr<PortValues> ParseValues(std::string_view field,
                                       const google::protobuf::Struct& values, const Limits& limits,
                                       const ParsedValues* parsed);

// What ParseValues makes of each Struct in a request.
class ParsedValues {
 public:
  ParsedValues(const google::protobuf::Message& request, const Limits& limits) {
    Add(request, limits);
  }

  // Null if `values` is not part of the request.
  const absl::StatusOr<PortValues>* Find(const google::protobuf::Struct& values) const;

 private:
  void Add(const google::protobuf::Message& message, const Limits& limits);

  absl::flat_hash_map<const google::protobuf::Message*, absl::StatusOr<PortValues>> by_address_;
};

size_t BytesOf(const PortValues& values);

}  // namespace grove::fleet
