#include "grove/engine/script/lexer.h"

#include <algorithm>
#include <array>
#include <charconv>

#include "absl/strings/ascii.h"
#include "grove/engine/bounds.h"
#include "grove/engine/internal/convert.h"
#include "grove/engine/internal/text.h"
#include "grove/engine/utf8.h"

namespace grove::engine::internal {
namespace {

constexpr std::array<std::string_view, 12> kPairs = {
    ":=", "+=", "-=", "*=", "/=", "==", "!=", "<=", ">=", "&&", "||", ".."};
constexpr std::string_view kSingles = "=<>+-*/&|^~!?:;()";

bool IsNamePart(char c) { return absl::ascii_isalnum(c) || c == '_'; }

// Takes trailing letters too, so that "12ab" is one bad number and not a number and a name.
size_t NumberLength(std::string_view text) {
  const bool hex = text.starts_with("0x") || text.starts_with("0X");
  size_t length = 1;
  for (; length < text.size(); ++length) {
    const char c = text[length];
    const bool point = c == '.' && !text.substr(length).starts_with("..");
    const bool sign =
        (c == '-' || c == '+') && !hex && absl::ascii_tolower(text[length - 1]) == 'e';
    if (!IsNamePart(c) && !point && !sign) break;
  }
  return length;
}

std::optional<double> ParseLiteral(std::string_view text) {
  if (!text.starts_with("0x") && !text.starts_with("0X")) return ParseNumber(text);
  uint64_t number = 0;
  const char* const end = text.data() + text.size();
  const std::from_chars_result result = std::from_chars(text.data() + 2, end, number, 16);
  if (result.ec != std::errc() || result.ptr != end) return std::nullopt;
  return static_cast<double>(number);
}

// Fills in the token at the start of `rest`, or says what is wrong.
std::string ReadToken(std::string_view rest, Token& token) {
  const char first = rest.front();
  token.kind = Token::Kind::kLiteral;
  if (absl::ascii_isdigit(first)) {
    token.text = rest.substr(0, NumberLength(rest));
    const std::optional<double> number = ParseLiteral(token.text);
    if (!number) return Cat(Quote(token.text), " is not a number");
    token.literal = Value::Number(*number);
  } else if (first == '\'' || first == '"') {
    const size_t close = rest.find(first, 1);
    if (close == std::string_view::npos) return "this text has no closing quote";
    token.text = rest.substr(0, close + 1);
    token.literal = Value::Text(rest.substr(1, close - 1));
  } else if (IsNamePart(first) || first == '@') {
    token.text = {rest.begin(), std::find_if_not(rest.begin() + 1, rest.end(), IsNamePart)};
    if (token.text == "@") return "a name must follow @";
    if (token.text.size() > kMaxNameBytes) {
      return Cat("a name has at most ", kMaxNameBytes, " bytes");
    }
    if (token.text == "true" || token.text == "false") {
      token.literal = Value::Number(token.text == "true" ? 1 : 0);
    } else {
      token.kind = Token::Kind::kName;
    }
  } else {
    const bool pair = std::find(kPairs.begin(), kPairs.end(), rest.substr(0, 2)) != kPairs.end();
    token.kind = Token::Kind::kSymbol;
    token.text = rest.substr(0, pair ? 2 : 1);
    if (first == '{') return "a script names a key without braces";
    if (!pair && kSingles.find(first) == std::string_view::npos) {
      const std::string_view character(
          rest.begin(), std::find_if_not(rest.begin() + 1, rest.end(), utf8::ContinuesCharacter));
      return Cat(Quote(character), " has no meaning in a script");
    }
  }
  return "";
}

}  // namespace

std::variant<std::vector<Token>, ScriptError> Tokenize(std::string_view source) {
  std::vector<Token> tokens;
  uint16_t column = 1;
  while (!source.empty()) {
    std::string_view taken = source.substr(0, 1);
    if (!absl::ascii_isspace(source.front())) {
      Token& token = tokens.emplace_back(Token{.column = column});
      std::string error = ReadToken(source, token);
      if (!error.empty()) return ScriptError{column, std::move(error)};
      taken = token.text;
    }
    column += taken.size() - std::count_if(taken.begin(), taken.end(), utf8::ContinuesCharacter);
    source.remove_prefix(taken.size());
  }
  tokens.push_back({.column = column});
  return tokens;
}

}  // namespace grove::engine::internal
