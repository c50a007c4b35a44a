#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "google/protobuf/struct.pb.h"

// One message that the server cannot parse ends a stream, and would be sent again on the next.
// These checks keep users' data from doing that.
namespace grove::client_internal {

inline constexpr size_t kMaxValuesBytes = 8 << 20;

// InvalidArgument, naming the key, for text that is not UTF-8, a number that is not finite, more
// than 30 levels of nesting, or more than kMaxValuesBytes in all.
absl::Status CheckValues(const google::protobuf::Struct& values);

// InvalidArgument, naming `what`, unless `id` is 1 to 128 bytes of UTF-8 with no control
// characters.
absl::Status CheckId(std::string_view what, std::string_view id);

// `text` cut to 1,024 bytes, with its bytes escaped if it is not UTF-8.
std::string FitMessage(std::string_view text);

// The start of `text` in quotes, safe for a terminal.
std::string Quoted(std::string_view text);

}  // namespace grove::client_internal
