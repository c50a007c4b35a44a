#pragma once

#include <string>

#include "absl/time/time.h"
#include "client/cli/terminal.h"
#include "grove/v1/state.pb.h"

// The phrases that replies are made of. Only Paint escapes its text.
namespace grove::cli {

// An enumerator's name as words: "HALT_SENT" gives "halt sent".
std::string Words(const std::string& name);

absl::Time ToTime(const google::protobuf::Timestamp& time);
std::string Span(absl::Duration span);
std::string Span(const google::protobuf::Duration& span);
std::string Since(const google::protobuf::Timestamp& time);

// Each KEY=VALUE, by key.
std::string Pairs(const google::protobuf::Map<std::string, std::string>& pairs,
                  const char* separator);
Cell StatusCell(v1::NodeStatus status);
std::string Paint(const Cell& cell);
std::string Describe(const v1::Fault& fault);

}  // namespace grove::cli
