#pragma once

#include <cmath>
#include <optional>
#include <string>
#include <string_view>

#include "grove/engine/types.h"
#include "grove/engine/value.h"

namespace grove::engine::internal {

using enum NodeStatus;

// What a built-in node expects in a port.
enum class PortType : uint8_t {
  kAny,
  kInteger,
  kMilliseconds,
  kNumber,
  kBool,
  kStatus,  // Converts to the number of a NodeStatus.
  kText,
  kIntegerQueue,
  kNumberQueue,
  kBoolQueue,
  kTextQueue,
  kList,  // Of anything. A text is split at ";".
  kScript,
  kKey,      // "key" or "{key}": that key itself.
  kKeyName,  // "key" is that key, and "{other}" the key whose name `other` holds.
  kOutput,
  // No XML gives these two. Each is bound to a key that belongs to the node alone.
  kKept,    // What the node remembers.
  kAnswer,  // An output of the leaf that asks the robot.
};

inline bool IsOwnKey(PortType type) { return type >= PortType::kKept; }

inline bool IsNumeric(const Value& value) {
  return value.kind() == Value::Kind::kNumber || value.kind() == Value::Kind::kBool;
}
inline bool IsText(const Value& value) { return value.kind() == Value::Kind::kText; }

// Equality as BehaviorTree.CPP has it: within a float's epsilon.
inline bool NearlyEqual(double a, double b) { return std::abs(a - b) <= 0x1p-23; }

// A finite number that takes up the whole of `text`.
std::optional<double> ParseNumber(std::string_view text);
std::optional<bool> ParseBool(std::string_view text);
// A whole number in plain digits, and any other in the fewest digits that tell it apart.
std::string FormatNumber(double number);

// A number or a bool as it is; a text if it is a numeral, "true" or "false".
std::optional<double> ToNumber(const Value& value);
std::optional<Value> Convert(const Value& value, PortType type);

// For messages: `a whole number`, and `the text "dock"`.
std::string_view Describe(PortType type);
std::string Describe(const Value& value);

}  // namespace grove::engine::internal
