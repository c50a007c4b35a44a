#pragma once

#include <cstddef>
#include <cstdint>

#include "grove/engine/internal/convert.h"

namespace grove::engine::internal {

// A tick's work is counted in units of about one node's tick. It yields after the first of these,
// and faults at the second. Copying a value is free, as the copy shares its content.
inline constexpr int64_t kWorkBeforeYielding = 200'000;
inline constexpr int64_t kMaxTickWork = 2'000'000;

// How many bytes make one unit: of a text, of a list or an object, and of anything to be parsed.
inline constexpr size_t kTextBytesPerWorkUnit = 64;
inline constexpr size_t kListBytesPerWorkUnit = 32;
inline constexpr size_t kParsedBytesPerWorkUnit = 4;

// Of going through all of a value.
inline size_t ReadingWork(const Value& value) {
  if (value.identity() == nullptr) return 0;
  return value.byte_size() / (IsText(value) ? kTextBytesPerWorkUnit : kListBytesPerWorkUnit);
}

// Of `a == b`.
inline size_t EqualityWork(const Value& a, const Value& b) {
  return a.identity() == b.identity() || a.byte_size() != b.byte_size() ? 0 : ReadingWork(a);
}

// Of Convert(value, type).
inline size_t ConversionWork(const Value& value, PortType type) {
  const bool shares = type == PortType::kAny || type == PortType::kText ||
                      (type == PortType::kList && !IsText(value));
  return shares || value.identity() == nullptr ? 0 : value.byte_size() / kParsedBytesPerWorkUnit;
}

}  // namespace grove::engine::internal
