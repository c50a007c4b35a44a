#include "server/fleet/validate.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "absl/strings/ascii.h"
#include "server/fleet/convert.h"
#include "server/status_macros.h"

namespace grove::fleet {
namespace {

// What is wrong with `value`, or null.
const char* Flaw(const google::protobuf::Value& value, size_t depth_left) {
  if (value.has_number_value() && !std::isfinite(value.number_value())) {
    return "has a number that is not finite";
  }
  if (!value.has_list_value() && !value.has_struct_value()) return nullptr;
  if (depth_left == 0) return "is nested deeper than --max-value-depth";
  for (const auto& item : value.list_value().values()) {
    if (const char* flaw = Flaw(item, depth_left - 1)) return flaw;
  }
  for (const auto& field : value.struct_value().fields()) {
    if (const char* flaw = Flaw(field.second, depth_left - 1)) return flaw;
  }
  return nullptr;
}

}  // namespace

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

absl::Status CheckValues(std::string_view field, const google::protobuf::Struct& values,
                         const Limits& limits) {
  if (values.fields().size() > limits.keys) {
    return absl::ResourceExhaustedError(
        fmt::format("{} has {} keys; --max-keys is {}", field, values.fields_size(), limits.keys));
  }
  for (const auto& entry : values.fields()) {
    GROVE_RETURN_IF_ERROR(CheckName("a key", entry.first));
    if (const size_t bytes = entry.second.ByteSizeLong(); bytes > limits.value_bytes) {
      return absl::InvalidArgumentError(fmt::format("{}: {} is {} bytes; --max-value-bytes is {}",
                                                    field, Quote(entry.first), bytes,
                                                    limits.value_bytes));
    }
    if (const char* flaw = Flaw(entry.second, limits.value_depth)) {
      return absl::InvalidArgumentError(fmt::format("{}: {} {}", field, Quote(entry.first), flaw));
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<Duration> PositiveDuration(std::string_view field, bool present,
                                          const google::protobuf::Duration& duration,
                                          Duration fallback) {
  if (!present) return fallback;
  const Duration value = FromProto(duration);
  if (value > Duration::zero()) return value;
  return absl::InvalidArgumentError(fmt::format("{} must be positive, or left out", field));
}

absl::StatusOr<Duration> WaitDuration(bool present, const google::protobuf::Duration& wait,
                                      Duration fallback, Duration patience) {
  constexpr Duration kLongest = std::chrono::minutes(10);
  const Duration asked = present ? FromProto(wait) : fallback;
  if (asked < Duration::zero()) return absl::InvalidArgumentError("wait must not be negative");
  return std::min({asked, patience, kLongest});
}

absl::StatusOr<size_t> PageSize(int32_t page_size) {
  if (page_size < 0) return absl::InvalidArgumentError("page_size must not be negative");
  return page_size == 0 ? 100 : std::min(page_size, 1000);
}

}  // namespace grove::fleet
