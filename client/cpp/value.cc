#include "grove/client/value.h"

#include <cmath>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "google/protobuf/util/json_util.h"
#include "google/protobuf/util/message_differencer.h"
#include "grove/client/internal/wire_check.h"

namespace grove {
namespace {

using client_internal::Quoted;

absl::Status Mismatch(const std::string& expected, const Value& value) {
  const google::protobuf::Value& proto = value.proto();
  const std::string found = proto.kind_case() == google::protobuf::Value::kStringValue
                                ? Quoted(proto.string_value())
                            : proto.has_list_value()   ? "a list"
                            : proto.has_struct_value() ? "an object"
                                                       : value.ToJson();
  return absl::InvalidArgumentError(absl::StrCat("expected ", expected, ", but got ", found));
}

template <typename Integer>
absl::StatusOr<Integer> ToInteger(const Value& value, Integer min, Integer max) {
  Integer integer = 0;
  // Text is read as an integer first, since a double would round it.
  bool whole = absl::SimpleAtoi(value.proto().string_value(), &integer);
  if (const absl::StatusOr<double> number = value.As<double>(); !whole && number.ok()) {
    using Limits = std::numeric_limits<Integer>;
    const double bound = std::ldexp(
        1.0,
        value.proto().kind_case() == google::protobuf::Value::kStringValue ? 53 : Limits::digits);
    whole = *number == std::trunc(*number) && std::abs(*number) < bound &&
            (Limits::is_signed || *number >= 0);
    if (whole) integer = static_cast<Integer>(*number);
  }
  if (whole && integer >= min && integer <= max) return integer;
  return Mismatch(absl::StrCat("an integer from ", min, " to ", max), value);
}

// BehaviorTree.CPP marks JSON in an attribute with a prefix, as braces alone name a key.
absl::StatusOr<Value> ParseLiteral(absl::string_view text) {
  text = absl::StripPrefix(absl::StripAsciiWhitespace(text), "json:");
  return Value::FromJson({text.data(), text.size()});
}

}  // namespace

Value::Value() { proto_.set_null_value(google::protobuf::NULL_VALUE); }
Value::Value(const char* text) : Value(std::string_view(text)) {}
Value::Value(std::string_view text) { proto_.set_string_value(text.data(), text.size()); }
Value::Value(const std::string& text) { proto_.set_string_value(text); }
Value::Value(const Values& object) { *proto_.mutable_struct_value() = object.proto(); }

Value::Value(google::protobuf::Value proto) : proto_(std::move(proto)) {
  if (proto_.kind_case() == google::protobuf::Value::KIND_NOT_SET) *this = Value();
}

absl::StatusOr<Value> Value::FromJson(std::string_view json) {
  google::protobuf::Value proto;
  if (!google::protobuf::util::JsonStringToMessage(std::string(json), &proto).ok()) {
    return absl::InvalidArgumentError(absl::StrCat(Quoted(json), " is not JSON"));
  }
  return Value(std::move(proto));
}

std::string Value::ToJson() const {
  std::string json;
  return google::protobuf::util::MessageToJsonString(proto_, &json).ok() ? json : "null";
}

absl::StatusOr<bool> Value::AsBool() const {
  if (proto_.kind_case() == google::protobuf::Value::kBoolValue) return proto_.bool_value();
  const absl::string_view text = absl::StripAsciiWhitespace(proto_.string_value());
  if (absl::EqualsIgnoreCase(text, "true")) return true;
  if (absl::EqualsIgnoreCase(text, "false")) return false;
  if (const absl::StatusOr<uint64_t> bit = AsUnsigned(1); bit.ok()) return *bit == 1;
  return Mismatch("true or false", *this);
}

absl::StatusOr<double> Value::AsNumber(double largest) const {
  double number = proto_.number_value();
  if (proto_.kind_case() != google::protobuf::Value::kNumberValue &&
      !absl::SimpleAtod(proto_.string_value(), &number)) {
    return Mismatch("a number", *this);
  }
  if (std::abs(number) <= largest) return number;
  return Mismatch(absl::StrCat("a number no larger than ", largest), *this);
}

absl::StatusOr<int64_t> Value::AsSigned(int64_t min, int64_t max) const {
  return ToInteger<int64_t>(*this, min, max);
}

absl::StatusOr<uint64_t> Value::AsUnsigned(uint64_t max) const {
  return ToInteger<uint64_t>(*this, 0, max);
}

absl::StatusOr<std::string> Value::AsText() const {
  if (proto_.kind_case() == google::protobuf::Value::kStringValue) return proto_.string_value();
  if (proto_.kind_case() == google::protobuf::Value::kNumberValue ||
      proto_.kind_case() == google::protobuf::Value::kBoolValue)
    return ToJson();
  return Mismatch("text", *this);
}

absl::StatusOr<Values> Value::AsObject() const {
  if (proto_.has_struct_value()) return Values(proto_.struct_value());
  const absl::StatusOr<Value> parsed = ParseLiteral(proto_.string_value());
  if (parsed.ok() && parsed->proto_.has_struct_value()) return parsed->AsObject();
  return Mismatch("an object", *this);
}

absl::StatusOr<std::vector<Value>> Value::AsList() const {
  std::vector<Value> items;
  if (proto_.has_list_value()) {
    for (const auto& item : proto_.list_value().values()) items.emplace_back(item);
    return items;
  }
  if (proto_.kind_case() != google::protobuf::Value::kStringValue) return Mismatch("a list", *this);
  const absl::StatusOr<Value> parsed = ParseLiteral(proto_.string_value());
  if (parsed.ok() && parsed->proto_.has_list_value()) return parsed->AsList();
  for (const absl::string_view item : absl::StrSplit(proto_.string_value(), ';')) {
    items.emplace_back(static_cast<std::string>(item));
  }
  // As in BehaviorTree.CPP, "" is an empty list and "1;2;" has two items.
  if (items.back().proto_.string_value().empty()) items.pop_back();
  return items;
}

bool operator==(const Value& a, const Value& b) {
  return google::protobuf::util::MessageDifferencer::Equals(a.proto_, b.proto_);
}

Values::Values(std::initializer_list<std::pair<std::string_view, Value>> values) {
  for (const auto& [name, value] : values) Set(name, value);
}

Values::Values(google::protobuf::Struct proto) : proto_(std::move(proto)) {}

void Values::Set(std::string_view name, const Value& value) {
  (*proto_.mutable_fields())[std::string(name)] = value.proto();
}

bool Values::Has(std::string_view name) const {
  return proto_.fields().contains(std::string(name));
}

absl::StatusOr<Value> Values::Find(std::string_view name) const {
  const auto it = proto_.fields().find(std::string(name));
  if (it == proto_.fields().end()) return absl::NotFoundError(Quoted(name) + " has no value");
  return Value(it->second);
}

absl::Status Values::Named(std::string_view name, const absl::Status& error) {
  return {error.code(), absl::StrCat(Quoted(name), ": ", error.message())};
}

bool operator==(const Values& a, const Values& b) {
  return google::protobuf::util::MessageDifferencer::Equals(a.proto_, b.proto_);
}

}  // namespace grove
