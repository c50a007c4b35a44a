#include "grove/btcpp/library/convert.h"

#include <behaviortree_cpp/decorators/loop_node.h>
#include <behaviortree_cpp/json_export.h>

#include <cmath>
#include <optional>
#include <stdexcept>
#include <vector>

namespace grove::btcpp::library {
namespace {

constexpr double kLargestExactInteger = 9007199254740992.0;

// The queues of the library's own Loop nodes are lists, so that Grove's can run over them.
template <typename T>
bool QueueToJson(const BT::Any& any, nlohmann::json& json) {
  if (!any.isType<BT::SharedQueue<T>>()) return false;
  const auto queue = any.cast<BT::SharedQueue<T>>();
  if (queue != nullptr) json = *queue;
  return queue != nullptr;
}

template <typename T>
bool ListToAny(const Value& list, const BT::TypeInfo& type, BT::Any& any) {
  const bool queue = type.type() == typeid(BT::SharedQueue<T>);
  if (!queue && type.type() != typeid(std::vector<T>)) return false;
  const absl::StatusOr<std::vector<T>> items = list.As<std::vector<T>>();
  if (!items.ok()) throw std::runtime_error(std::string(items.status().message()));
  any = queue ? BT::Any(std::make_shared<std::deque<T>>(items->begin(), items->end()))
              : BT::Any(*items);
  return true;
}

// Whether no number in it is lost as a double. Infinity and NaN would become null.
bool IsExact(const nlohmann::json& json) {
  if (json.is_structured()) return std::all_of(json.begin(), json.end(), IsExact);
  if (json.is_number_integer()) return std::abs(json.get<double>()) < kLargestExactInteger;
  return !json.is_number() || std::isfinite(json.get<double>());
}

std::optional<Value> ToJsonValue(const BT::Any& any) {
  if (any.isType<bool>()) return any.cast<bool>();
  const BT::JsonExporter& exporter = BT::JsonExporter::get();
  nlohmann::json json;
  const bool converted = QueueToJson<int>(any, json) || QueueToJson<double>(any, json) ||
                         QueueToJson<bool>(any, json) || QueueToJson<std::string>(any, json) ||
                         exporter.toJson(any, json);
  if (!converted || !IsExact(json)) return std::nullopt;
  try {
    // A converter may go one way only.
    const bool custom =
        json.is_object() || (json.is_array() && !json.empty() && json[0].is_object());
    if (custom && !exporter.fromJson(json)) return std::nullopt;
    absl::StatusOr<Value> value = Value::FromJson(json.dump());
    return value.ok() ? std::optional(*std::move(value)) : std::nullopt;
  } catch (const nlohmann::json::exception&) {  // Such as for text that is not UTF-8.
    return std::nullopt;
  }
}

}  // namespace

core::Datum FromAny(const BT::Any& any) {
  if (std::optional<Value> value = ToJsonValue(any)) return *std::move(value);
  return core::Object{any, BT::demangle(any.type())};
}

BT::Any ToAny(const core::Datum& datum, const BT::TypeInfo& type) {
  if (const auto* object = std::get_if<core::Object>(&datum)) {
    return std::any_cast<BT::Any>(object->value);
  }
  const auto& value = std::get<Value>(datum);
  const google::protobuf::Value& proto = value.proto();
  if (proto.kind_case() == google::protobuf::Value::kNullValue) return {};
  if (proto.kind_case() == google::protobuf::Value::kStringValue)
    return BT::Any(proto.string_value());
  if (proto.kind_case() == google::protobuf::Value::kBoolValue) return BT::Any(proto.bool_value());
  if (proto.kind_case() == google::protobuf::Value::kNumberValue) {
    const absl::StatusOr<int64_t> whole = value.As<int64_t>();
    // As text it reads "1.000000", as a script's number does in the library.
    const bool real = type.type() == typeid(double) || type.type() == typeid(float) ||
                      type.type() == typeid(std::string);
    return whole.ok() && !real ? BT::Any(*whole) : BT::Any(proto.number_value());
  }
  if (BT::Any list; ListToAny<int>(value, type, list) || ListToAny<double>(value, type, list) ||
                    ListToAny<bool>(value, type, list) ||
                    ListToAny<std::string>(value, type, list)) {
    return list;
  }
  const nlohmann::json json = nlohmann::json::parse(value.ToJson());
  if (type.type() == typeid(nlohmann::json)) return BT::Any(json);
  if (auto entry = BT::JsonExporter::get().fromJson(json)) return entry->first;
  if (auto entry = BT::JsonExporter::get().fromJson(json, type.type())) return entry->first;
  throw std::runtime_error("JsonExporter has no converter from JSON to " + type.typeName());
}

}  // namespace grove::btcpp::library
