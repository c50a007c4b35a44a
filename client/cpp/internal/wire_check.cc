#include "grove/client/internal/wire_check.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "grove/engine/utf8.h"

namespace grove::client_internal {
namespace {

constexpr int kMaxDepth = 30;
constexpr size_t kMaxIdBytes = 128;
constexpr size_t kMaxMessageBytes = 1024;
constexpr size_t kMaxQuotedBytes = 80;

// Returns what is wrong with `value`, or null.
const char* Problem(const google::protobuf::Value& value, int depth) {
  if (depth > kMaxDepth) return "is nested more than 30 deep";
  if (!std::isfinite(value.number_value())) return "holds a number that is not finite";
  if (!utf8::IsValid(value.string_value())) return "holds text that is not UTF-8";
  for (const google::protobuf::Value& item : value.list_value().values()) {
    if (const char* problem = Problem(item, depth + 1)) return problem;
  }
  for (const auto& [name, field] : value.struct_value().fields()) {
    if (!utf8::IsValid(name)) return "holds a name that is not UTF-8";
    if (const char* problem = Problem(field, depth + 1)) return problem;
  }
  return nullptr;
}

}  // namespace

absl::Status CheckValues(const google::protobuf::Struct& values) {
  for (const auto& [name, value] : values.fields()) {
    const char* problem = utf8::IsValid(name) ? Problem(value, 1) : "is a name that is not UTF-8";
    if (problem) return absl::InvalidArgumentError(absl::StrCat(Quoted(name), " ", problem));
  }
  if (const size_t bytes = values.ByteSizeLong(); bytes > kMaxValuesBytes) {
    return absl::InvalidArgumentError(absl::StrCat(
        "the values take ", bytes, " bytes, and the limit is ", kMaxValuesBytes >> 20, " MiB"));
  }
  return absl::OkStatus();
}

absl::Status CheckId(std::string_view what, std::string_view id) {
  if (!id.empty() && id.size() <= kMaxIdBytes && utf8::IsValid(id) &&
      std::ranges::none_of(id, absl::ascii_iscntrl)) {
    return absl::OkStatus();
  }
  return absl::InvalidArgumentError(absl::StrCat(
      std::string(what), " must be 1 to 128 bytes of UTF-8 with no control characters, not ",
      Quoted(id)));
}

std::string FitMessage(std::string_view text) {
  const std::string cut(utf8::Prefix(text, kMaxMessageBytes));
  return utf8::IsValid(cut) ? cut : absl::CHexEscape(cut).substr(0, kMaxMessageBytes);
}

std::string Quoted(std::string_view text) {
  const std::string cut(utf8::Prefix(text, kMaxQuotedBytes));
  return absl::StrCat("\"",
                      utf8::IsValid(cut) ? absl::Utf8SafeCHexEscape(cut) : absl::CHexEscape(cut),
                      cut.size() < text.size() ? "...\"" : "\"");
}

}  // namespace grove::client_internal
