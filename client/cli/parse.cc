#include "client/cli/parse.h"

#include <cmath>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "client/cli/session.h"
#include "google/protobuf/util/time_util.h"
#include "grove/client/value.h"

namespace grove::cli {
namespace {

// "007" and "+1" are not JSON, and are more likely a bay or a phone number than a quantity.
bool IsJsonNumber(absl::string_view text) {
  double number = 0;
  const absl::string_view digits = absl::StripPrefix(text, "-");
  return !digits.empty() && absl::ascii_isdigit(digits.front()) &&
         absl::ascii_isdigit(digits.back()) &&
         !(digits.size() > 1 && digits[0] == '0' && absl::ascii_isalnum(digits[1])) &&
         absl::SimpleAtod(text, &number);
}

absl::StatusOr<Value> ParseValue(const std::string& key, const std::string& text) {
  const auto refuse = [&](const char* problem) {
    return UsageError(absl::StrCat("the value of '", key, "' ", problem,
                                   "; to send it as text, write ", key, "='\"…\"'"));
  };
  if (IsJsonNumber(text)) {
    constexpr int64_t kLargestExact = int64_t{1} << 53;
    double number = 0;
    int64_t integer = 0;
    const bool whole = text.find_first_of(".eE") == std::string::npos;
    if (!absl::SimpleAtod(text, &number) || !std::isfinite(number) ||
        (whole && (!absl::SimpleAtoi(text, &integer) || integer > kLargestExact ||
                   integer < -kLargestExact))) {
      return refuse("is too large to be kept exactly");
    }
    return Value(number);
  }
  if (text != "true" && text != "false" && text != "null" && text.find_first_of("{[\"") != 0) {
    return Value(text);
  }
  absl::StatusOr<Value> value = Value::FromJson(text);
  if (!value.ok()) return refuse("is not valid JSON");
  return value;
}

}  // namespace

absl::StatusOr<std::map<std::string, std::string>> ParsePairs(
    const std::vector<std::string>& pairs) {
  std::map<std::string, std::string> parsed;
  for (const std::string& pair : pairs) {
    const size_t equals = pair.find('=');
    if (equals == std::string::npos || equals == 0) {
      return UsageError(absl::StrCat("'", pair, "' is not KEY=VALUE"));
    }
    if (!parsed.emplace(pair.substr(0, equals), pair.substr(equals + 1)).second) {
      return UsageError(absl::StrCat("'", pair.substr(0, equals), "' is given twice"));
    }
  }
  return parsed;
}

absl::Status ParseValues(const std::vector<std::string>& pairs, google::protobuf::Struct* values) {
  const auto parsed = ParsePairs(pairs);
  if (!parsed.ok()) return parsed.status();
  for (const auto& [key, text] : *parsed) {
    const absl::StatusOr<Value> value = ParseValue(key, text);
    if (!value.ok()) return value.status();
    (*values->mutable_fields())[key] = value->proto();
  }
  return absl::OkStatus();
}

google::protobuf::Duration ToProto(Duration duration) {
  return google::protobuf::util::TimeUtil::NanosecondsToDuration(
      std::chrono::nanoseconds(duration).count());
}

google::protobuf::Timestamp ToProto(absl::Time time) {
  return google::protobuf::util::TimeUtil::MicrosecondsToTimestamp(absl::ToUnixMicros(time));
}

}  // namespace grove::cli
