#include "client/cli/wording.h"

#include <algorithm>
#include <map>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/time/clock.h"
#include "google/protobuf/util/time_util.h"

namespace grove::cli {

using google::protobuf::util::TimeUtil;

std::string Words(const std::string& name) {
  return absl::StrReplaceAll(absl::AsciiStrToLower(name), {{"_", " "}});
}

absl::Time ToTime(const google::protobuf::Timestamp& time) {
  return absl::FromUnixMicros(TimeUtil::TimestampToMicroseconds(time));
}

std::string Span(absl::Duration span) {
  span = std::max(span, absl::ZeroDuration());
  const absl::Duration unit = span < absl::Seconds(1)   ? absl::Milliseconds(1)
                              : span < absl::Minutes(1) ? absl::Milliseconds(100)
                                                        : absl::Seconds(1);
  return absl::FormatDuration(absl::Trunc(span, unit));
}

std::string Span(const google::protobuf::Duration& span) {
  return Span(absl::Microseconds(TimeUtil::DurationToMicroseconds(span)));
}

std::string Since(const google::protobuf::Timestamp& time) {
  return Span(absl::Now() - ToTime(time));
}

std::string Pairs(const google::protobuf::Map<std::string, std::string>& pairs,
                  const char* separator) {
  const std::map<std::string, std::string> sorted(pairs.begin(), pairs.end());
  return absl::StrJoin(sorted, separator, absl::PairFormatter("="));
}

Cell StatusCell(v1::NodeStatus status) {
  const Style style = status == v1::RUNNING   ? Style::kCyan
                      : status == v1::SUCCESS ? Style::kGreen
                      : status == v1::FAILURE ? Style::kRed
                                              : Style::kDim;
  return {v1::NodeStatus_Name(status), style};
}

std::string Paint(const Cell& cell) { return Styled(cell.text, cell.style); }

std::string Describe(const v1::Fault& fault) {
  std::string text = absl::StrCat(fault.node(), " at ", fault.file(), ":", fault.line());
  if (!fault.message().empty()) absl::StrAppend(&text, ": ", fault.message());
  if (fault.code() != 0) absl::StrAppend(&text, " (code ", fault.code(), ")");
  return text;
}

}  // namespace grove::cli
