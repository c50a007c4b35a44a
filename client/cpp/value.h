#pragma once

#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <limits>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "google/protobuf/struct.pb.h"

namespace grove {

class Values;

// A JSON value. It converts implicitly from a bool, a number, text, a vector or Values.
class Value {
 public:
  Value();  // Null.
  template <typename T>
  requires std::is_arithmetic_v<T> Value(T value) {
    if constexpr (std::same_as<T, bool>) {
      proto_.set_bool_value(value);
    } else {
      proto_.set_number_value(static_cast<double>(value));
    }
  }
  Value(const char* text);
  Value(std::string_view text);
  Value(const std::string& text);
  Value(const Values& object);
  template <typename T>
  Value(const std::vector<T>& items) {
    auto* list = proto_.mutable_list_value();
    for (const T& item : items) *list->add_values() = Value(item).proto();
  }
  explicit Value(google::protobuf::Value proto);

  static absl::StatusOr<Value> FromJson(std::string_view json);
  std::string ToJson() const;

  // Converts to bool, an integer or floating type, std::string, Values, Value, or a std::vector of
  // any of them. A literal in a tree's XML is text, so text converts too: "0.5", "true", "1;2;3"
  // and JSON. Anything that would lose information, such as 1.5 to int, is InvalidArgument.
  template <typename T>
  absl::StatusOr<T> As() const;

  const google::protobuf::Value& proto() const { return proto_; }

  friend bool operator==(const Value& a, const Value& b);

 private:
  absl::StatusOr<bool> AsBool() const;
  absl::StatusOr<double> AsNumber(double largest) const;
  absl::StatusOr<int64_t> AsSigned(int64_t min, int64_t max) const;
  absl::StatusOr<uint64_t> AsUnsigned(uint64_t max) const;
  absl::StatusOr<std::string> AsText() const;
  absl::StatusOr<Values> AsObject() const;
  absl::StatusOr<std::vector<Value>> AsList() const;

  google::protobuf::Value proto_;
};

// Values by name: blackboard keys, ports or a JSON object.
//
//   grove::Values values = {{"IsPathClear", true}, {"goal", "dock 4"}};
class Values {
 public:
  Values() = default;
  Values(std::initializer_list<std::pair<std::string_view, Value>> values);
  explicit Values(google::protobuf::Struct proto);

  void Set(std::string_view name, const Value& value);
  bool Has(std::string_view name) const;
  bool empty() const { return proto_.fields().empty(); }

  // NotFound if there is no such name; else as Value::As, with the name in any error.
  template <typename T = Value>
  absl::StatusOr<T> Get(std::string_view name) const {
    absl::StatusOr<Value> value = Find(name);
    if (!value.ok()) return value.status();
    absl::StatusOr<T> converted = value->As<T>();
    if (!converted.ok()) return Named(name, converted.status());
    return converted;
  }

  const google::protobuf::Struct& proto() const { return proto_; }

  friend bool operator==(const Values& a, const Values& b);

 private:
  absl::StatusOr<Value> Find(std::string_view name) const;
  static absl::Status Named(std::string_view name, const absl::Status& error);

  google::protobuf::Struct proto_;
};

template <typename T>
absl::StatusOr<T> Value::As() const {
  using Limits = std::numeric_limits<std::conditional_t<std::is_arithmetic_v<T>, T, int>>;
  if constexpr (std::same_as<T, Value>) {
    return *this;
  } else if constexpr (std::same_as<T, bool>) {
    return AsBool();
  } else if constexpr (std::signed_integral<T>) {
    return AsSigned(Limits::min(), Limits::max());
  } else if constexpr (std::unsigned_integral<T>) {
    return AsUnsigned(Limits::max());
  } else if constexpr (std::floating_point<T>) {
    return AsNumber(Limits::max());
  } else if constexpr (std::same_as<T, std::string>) {
    return AsText();
  } else if constexpr (std::same_as<T, Values>) {
    return AsObject();
  } else {
    static_assert(std::same_as<T, std::vector<typename T::value_type>>, "unsupported type");
    const absl::StatusOr<std::vector<Value>> items = AsList();
    if (!items.ok()) return items.status();
    T converted;
    for (const Value& item : *items) {
      auto one = item.As<typename T::value_type>();
      if (!one.ok()) return one.status();
      converted.push_back(*std::move(one));
    }
    return converted;
  }
}

}  // namespace grove
