#pragma once

#include <nlohmann/json.hpp>
#include <string>

#include "grove/engine/value.h"

namespace grove::cli {

using Json = nlohmann::json;

// One line that is safe in a terminal, whatever bytes the texts hold.
inline std::string ToLine(const Json& json) {
  return json.dump(-1, ' ', true, Json::error_handler_t::replace);
}

Json ToJson(const engine::Value& value);
engine::Value ToValue(const Json& json);

}  // namespace grove::cli
