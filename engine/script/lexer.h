#pragma once

#include <string_view>
#include <variant>
#include <vector>

#include "grove/engine/script/script.h"

namespace grove::engine::internal {

struct Token {
  enum class Kind : uint8_t { kLiteral, kName, kSymbol, kEnd };
  Kind kind = Kind::kEnd;
  uint16_t column = 0;
  std::string_view text;  // A view of the source.
  Value literal;
};

// The last token is kEnd. Requires a source of at most kMaxScriptBytes.
std::variant<std::vector<Token>, ScriptError> Tokenize(std::string_view source);

}  // namespace grove::engine::internal
