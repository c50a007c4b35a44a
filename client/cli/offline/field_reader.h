#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "client/cli/offline/json.h"
#include "grove/engine/types.h"

namespace grove::cli {

// Reads the fields of a case. Keeps the first problem, and goes on with defaults.
class FieldReader {
 public:
  void Refuse(std::string_view message);
  void Warn(std::string message) { warnings_.push_back(std::move(message)); }
  // A field that looks like a slip would switch a check off, and is refused.
  void CheckFields(const Json& json, std::string_view what,
                   const std::vector<std::string_view>& known);
  // The field, which must be of the same type as `fallback`.
  Json Field(const Json& json, const char* name, const Json& fallback);
  std::vector<std::string> Texts(const Json& json, const char* name);
  engine::PortValues Values(const Json& json, const char* name);
  engine::NodeStatus Result(const std::string& text);
  engine::LeafKind Kind(const std::string& text);

 protected:
  absl::Status status_;
  std::vector<std::string> warnings_;
  std::string context_;  // What a message begins with.
};

}  // namespace grove::cli
