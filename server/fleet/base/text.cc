#include "server/fleet/base/text.h"

#include <fmt/format.h>

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "grove/engine/utf8.h"

namespace grove::fleet {

std::string Cut(std::string_view text, size_t bytes) {
  return std::string(utf8::Prefix(text, bytes));
}

std::string Quote(std::string_view text) {
  constexpr size_t kBytes = 128;
  return '"' + absl::Utf8SafeCEscape(Cut(text, kBytes)) + (text.size() > kBytes ? "...\"" : "\"");
}

absl::Status CheckName(std::string_view field, std::string_view name) {
  constexpr size_t kMaxBytes = 128;
  if (name.empty()) return absl::InvalidArgumentError(fmt::format("{} is required", field));
  if (name.size() > kMaxBytes) {
    return absl::InvalidArgumentError(
        fmt::format("{} is {} bytes long; the limit is {}", field, name.size(), kMaxBytes));
  }
  if (std::ranges::any_of(name, [](char byte) { return absl::ascii_iscntrl(byte); })) {
    return absl::InvalidArgumentError(
        fmt::format("{} {} has a control character", field, Quote(name)));
  }
  return absl::OkStatus();
}

}  // namespace grove::fleet
