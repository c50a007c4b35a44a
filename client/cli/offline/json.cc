#include "client/cli/offline/json.h"

#include <cmath>

namespace grove::cli {

using engine::Value;

Value ToValue(const Json& json) {
  if (json.is_boolean()) return Value::Bool(json.get<bool>());
  if (json.is_number()) return Value::Number(json.get<double>());
  if (json.is_string()) return Value::Text(json.get_ref<const std::string&>());
  if (json.is_null()) return {};
  Value::Items items;
  Value::Fields fields;
  for (const auto& field : json.items()) {
    if (json.is_array()) {
      items.push_back(ToValue(field.value()));
    } else {
      fields.emplace_back(field.key(), ToValue(field.value()));
    }
  }
  return json.is_array() ? Value::List(std::move(items)) : Value::Object(std::move(fields));
}

Json ToJson(const Value& value) {
  Json json;
  switch (value.kind()) {
    case Value::Kind::kBool:
      return value.boolean();
    case Value::Kind::kNumber: {
      const double number = value.number();
      const bool whole = number == std::trunc(number) && std::abs(number) < 0x1p53;
      return whole ? Json(static_cast<int64_t>(number)) : Json(number);
    }
    case Value::Kind::kText:
      return value.text();
    case Value::Kind::kList:
      json = Json::array();
      for (const Value& item : value.items()) json.push_back(ToJson(item));
      return json;
    case Value::Kind::kObject:
      json = Json::object();
      for (const auto& [name, field] : value.fields()) json[name] = ToJson(field);
      return json;
    default:
      return json;
  }
}

}  // namespace grove::cli
