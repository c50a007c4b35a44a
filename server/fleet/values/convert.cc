#include "server/fleet/values/convert.h"

#include <algorithm>
#include <tuple>

#include "google/protobuf/unknown_field_set.h"
#include "server/fleet/values/encode.h"

namespace grove::fleet {

static_assert(static_cast<int>(NodeStatus::kSkipped) + v1::IDLE == v1::SKIPPED);
static_assert(static_cast<int>(LeafKind::kPrompt) == v1::PROMPT);
static_assert(static_cast<int>(engine::Debugging::Mode::kStopped) + v1::Debugging::FREE ==
              v1::Debugging::STOPPED);

Value FromProto(const google::protobuf::Value& value) {
  if (value.has_bool_value()) return Value::Bool(value.bool_value());
  if (value.has_number_value()) return Value::Number(value.number_value());
  if (value.has_string_value()) return Value::Text(value.string_value());
  if (value.has_struct_value()) return Value::Object(FromProto(value.struct_value()));
  if (!value.has_list_value()) return {};
  Value::Items items;
  items.reserve(value.list_value().values_size());
  for (const auto& item : value.list_value().values()) items.push_back(FromProto(item));
  return Value::List(std::move(items));
}

PortValues FromProto(const google::protobuf::Struct& fields) {
  PortValues out;
  out.reserve(fields.fields_size());
  for (const auto& field : fields.fields()) out.emplace_back(field.first, FromProto(field.second));
  std::ranges::sort(out, {}, &PortValues::value_type::first);
  return out;
}

void ToProto(const Value& value, google::protobuf::Value& out) {
  constexpr size_t kLargeBytes = 4096;
  if (value.byte_size() > kLargeBytes && value.kind() != Value::Kind::kText) {
    // An unknown field is serialized as it stands, even if it has the number of a known one.
    std::ignore = out.GetReflection()->MutableUnknownFields(&out)->ParseFromString(Encode(value));
    return;
  }
  switch (value.kind()) {
    case Value::Kind::kNull:
      return out.set_null_value(google::protobuf::NULL_VALUE);
    case Value::Kind::kBool:
      return out.set_bool_value(value.boolean());
    case Value::Kind::kNumber:
      return out.set_number_value(value.number());
    case Value::Kind::kText:
      return out.set_string_value(std::string(value.text()));
    case Value::Kind::kObject:
      return ToProto(value.fields(), *out.mutable_struct_value());
    case Value::Kind::kList:
      google::protobuf::ListValue& list = *out.mutable_list_value();
      for (const Value& item : value.items()) ToProto(item, *list.add_values());
  }
}

void ToProto(const PortValues& fields, google::protobuf::Struct& out) {
  for (const auto& [name, value] : fields) ToProto(value, (*out.mutable_fields())[name]);
}

NodeStatus FromProto(v1::NodeStatus status) {
  if (status < v1::IDLE || status > v1::SKIPPED) return NodeStatus::kIdle;
  return static_cast<NodeStatus>(status - v1::IDLE);
}

v1::LeafKind ToProto(engine::Declared declared) {
  if (declared == engine::Declared::kAction) return v1::ACTION;
  return declared == engine::Declared::kCondition ? v1::CONDITION : v1::LEAF_KIND_UNSPECIFIED;
}

engine::Debugging::Mode FromProto(v1::Debugging::State state) {
  using enum engine::Debugging::Mode;
  if (state == v1::Debugging::STEPPING) return kStepping;
  return state == v1::Debugging::STOPPED ? kStopped : kFree;
}

v1::Diagnostic ToProto(const engine::Diagnostic& diagnostic) {
  v1::Diagnostic out;
  out.set_severity(diagnostic.severity == engine::Diagnostic::Severity::kError
                       ? v1::Diagnostic::ERROR
                       : v1::Diagnostic::WARNING);
  out.set_file(diagnostic.file);
  out.set_line(diagnostic.line);
  out.set_node(diagnostic.node);
  out.set_message(diagnostic.message);
  return out;
}

v1::Error ToProto(const absl::Status& status) {
  v1::Error out;
  out.set_code(status.raw_code());
  out.set_message(std::string(status.message()));
  return out;
}

}  // namespace grove::fleet
