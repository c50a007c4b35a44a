#pragma once

#include <string>
#include <string_view>

#include "absl/status/status.h"

namespace grove::fleet {

// At most `bytes` of `text`, cut between characters.
std::string Cut(std::string_view text, size_t bytes = 1024);
// A client's text for a message: quoted, short, and with control characters escaped.
std::string Quote(std::string_view text);

// An ID or a key: 1 to 128 bytes, with no control characters. `field` names it in the error.
absl::Status CheckName(std::string_view field, std::string_view name);

}  // namespace grove::fleet
