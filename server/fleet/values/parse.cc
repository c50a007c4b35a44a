#include "server/fleet/values/parse.h"

#include <fmt/format.h>

#include <cmath>

#include "server/fleet/base/text.h"
#include "server/fleet/values/convert.h"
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

absl::StatusOr<PortValues> ParseValues(std::string_view field,
                                       const google::protobuf::Struct& values, const Limits& limits,
                                       const ParsedValues* parsed) {
  if (values.fields().empty()) return PortValues();
  if (const auto* known = parsed != nullptr ? parsed->Find(values) : nullptr) return *known;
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
  return FromProto(values);
}

const absl::StatusOr<PortValues>* ParsedValues::Find(const google::protobuf::Struct& values) const {
  const auto found = by_address_.find(&values);
  return found == by_address_.end() ? nullptr : &found->second;
}

void ParsedValues::Add(const google::protobuf::Message& message, const Limits& limits) {
  const google::protobuf::Reflection& reflection = *message.GetReflection();
  std::vector<const google::protobuf::FieldDescriptor*> fields;
  reflection.ListFields(message, &fields);
  for (const google::protobuf::FieldDescriptor* field : fields) {
    if (field->message_type() == nullptr || field->is_map()) continue;
    if (field->is_repeated()) {
      for (int i = 0; i < reflection.FieldSize(message, field); ++i) {
        Add(reflection.GetRepeatedMessage(message, field, i), limits);
      }
      continue;
    }
    const google::protobuf::Message& inner = reflection.GetMessage(message, field);
    if (const auto* values = dynamic_cast<const google::protobuf::Struct*>(&inner)) {
      by_address_.emplace(values, ParseValues(field->name(), *values, limits, nullptr));
    } else {
      Add(inner, limits);
    }
  }
}

size_t BytesOf(const PortValues& values) {
  size_t bytes = 0;
  for (const auto& [name, value] : values) bytes += name.size() + value.byte_size();
  return bytes;
}

}  // namespace grove::fleet
