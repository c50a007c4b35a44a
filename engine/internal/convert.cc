#include "grove/engine/internal/convert.h"

#include <array>
#include <charconv>

#include "grove/engine/internal/text.h"
#include "grove/engine/types.h"

namespace grove::engine::internal {
namespace {

constexpr size_t kLongestNumeral = 330;  // The largest double, in plain digits.

std::optional<Value> ToWhole(const Value& value, double least, double most) {
  const std::optional<Value> number = Convert(value, PortType::kNumber);
  if (!number) return std::nullopt;
  const double whole = std::trunc(number->number());
  return whole == number->number() && whole >= least && whole <= most ? number : std::nullopt;
}

std::optional<Value> ToBool(const Value& value) {
  if (IsNumeric(value)) return Value::Bool(value.boolean());
  const std::optional<bool> parsed = IsText(value) ? ParseBool(value.text()) : std::nullopt;
  return parsed ? std::optional(Value::Bool(*parsed)) : std::nullopt;
}

std::optional<Value> ToStatus(const Value& value) {
  for (const NodeStatus status : {kRunning, kSuccess, kFailure, kSkipped}) {
    if (IsText(value) && Trim(value.text()) == StatusName(status)) {
      return Value::Number(static_cast<int>(status));
    }
  }
  return std::nullopt;
}

std::optional<Value> ToQueue(const Value& value, PortType item_type) {
  Value::Items items;
  if (value.kind() == Value::Kind::kList) {
    items = value.items();
  } else if (IsText(value)) {
    for (std::string_view rest = value.text(); !rest.empty();) {
      const std::string_view item = rest.substr(0, rest.find(';'));
      items.push_back(Value::Text(item));
      rest.remove_prefix(std::min(item.size() + 1, rest.size()));
    }
  } else if (IsNumeric(value)) {
    items = {value};  // What a SubTree makes of a literal queue with one item.
  } else {
    return std::nullopt;
  }
  for (Value& item : items) {
    std::optional<Value> converted = Convert(item, item_type);
    if (!converted) return std::nullopt;
    item = std::move(*converted);
  }
  return Value::List(std::move(items));
}

}  // namespace

std::optional<double> ParseNumber(std::string_view text) {
  if (text.empty() || text.size() > kLongestNumeral) return std::nullopt;
  double number = 0;
  const char* const end = text.data() + text.size();
  const std::from_chars_result result = std::from_chars(text.data(), end, number);
  if (result.ec != std::errc() || result.ptr != end || !std::isfinite(number)) return std::nullopt;
  return number;
}

std::optional<bool> ParseBool(std::string_view text) {
  if (text.size() > kLongestNumeral) return std::nullopt;
  text = Trim(text);
  if (text == "true" || text == "True" || text == "TRUE" || text == "1") return true;
  if (text == "false" || text == "False" || text == "FALSE" || text == "0") return false;
  return std::nullopt;
}

std::string FormatNumber(double number) {
  if (number == 0) return "0";  // Never "-0".
  std::array<char, kLongestNumeral> digits{};
  char* const first = digits.data();
  char* const last = first + digits.size();
  return {first, number == std::trunc(number)
                     ? std::to_chars(first, last, number, std::chars_format::fixed).ptr
                     : std::to_chars(first, last, number).ptr};
}

std::optional<double> ToNumber(const Value& value) {
  if (IsNumeric(value)) return value.number();
  if (!IsText(value)) return std::nullopt;
  if (value.text() == "true") return 1;
  if (value.text() == "false") return 0;
  return ParseNumber(value.text());
}

std::optional<Value> Convert(const Value& value, PortType type) {
  switch (type) {
    case PortType::kInteger:
      return ToWhole(value, INT32_MIN, INT32_MAX);
    case PortType::kMilliseconds:
      return ToWhole(value, 0, UINT32_MAX);
    case PortType::kNumber: {
      const std::optional<double> number =
          IsText(value) ? ParseNumber(Trim(value.text())) : ToNumber(value);
      return number ? std::optional(Value::Number(*number)) : std::nullopt;
    }
    case PortType::kBool:
      return ToBool(value);
    case PortType::kStatus:
      return ToStatus(value);
    case PortType::kText:
    case PortType::kKeyName:
      if (IsNumeric(value)) return Value::Text(FormatNumber(value.number()));
      return IsText(value) ? std::optional(value) : std::nullopt;
    case PortType::kIntegerQueue:
      return ToQueue(value, PortType::kInteger);
    case PortType::kNumberQueue:
      return ToQueue(value, PortType::kNumber);
    case PortType::kBoolQueue:
      return ToQueue(value, PortType::kBool);
    case PortType::kTextQueue:
      return ToQueue(value, PortType::kText);
    case PortType::kList:
      return value.kind() == Value::Kind::kList ? value : ToQueue(value, PortType::kAny);
    default:
      return value;
  }
}

std::string_view Describe(PortType type) {
  switch (type) {
    case PortType::kInteger:
      return "a whole number of at most 32 bits";
    case PortType::kMilliseconds:
      return "a whole number of milliseconds, from 0 to 4294967295";
    case PortType::kNumber:
      return "a number";
    case PortType::kBool:
      return "true or false";
    case PortType::kStatus:
      return "SUCCESS, FAILURE, RUNNING or SKIPPED";
    case PortType::kIntegerQueue:
      return "a list of whole numbers, such as 1;2;3";
    case PortType::kNumberQueue:
      return "a list of numbers, such as 0.5;2";
    case PortType::kBoolQueue:
      return "a list of booleans, such as true;false";
    case PortType::kTextQueue:
      return "a list of texts, such as dock;bay";
    case PortType::kList:
      return "a list, or texts such as dock;bay";
    case PortType::kScript:
      return "a script";
    case PortType::kKey:
    case PortType::kKeyName:
      return "the name of a key";
    default:
      return "a text or a number";
  }
}

std::string Describe(const Value& value) {
  switch (value.kind()) {
    case Value::Kind::kBool:
      return value.boolean() ? "true" : "false";
    case Value::Kind::kNumber:
      return "the number " + Excerpt(FormatNumber(value.number()));
    case Value::Kind::kText:
      return "the text " + Quote(value.text());
    case Value::Kind::kList:
      return "a list";
    case Value::Kind::kObject:
      return "an object";
    default:
      return "null";
  }
}

}  // namespace grove::engine::internal
