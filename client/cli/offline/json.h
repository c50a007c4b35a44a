#pragma once

#include <nlohmann/json.hpp>
#include <string>

namespace grove::cli {

using Json = nlohmann::json;

// One line that is safe in a terminal, whatever bytes the texts hold.
inline std::string ToLine(const Json& json) {
  return json.dump(-1, ' ', true, Json::error_handler_t::replace);
}

}  // namespace grove::cli
