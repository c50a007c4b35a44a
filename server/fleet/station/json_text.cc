#include "server/fleet/station/json_text.h"

#include <algorithm>
#include <nlohmann/json.hpp>

namespace grove::fleet {

void JsonText::Separate() {
  if (!text_.empty() && text_.back() != ':' && text_.back() != '[' && text_.back() != '{') {
    text_ += ',';
  }
}

JsonText& JsonText::operator[](std::string_view key) {
  Text(key);
  text_ += ':';
  return *this;
}

void JsonText::Literal(std::string_view json) {
  Separate();
  text_ += json;
}

void JsonText::Text(std::string_view text) {
  const auto is_plain = [](char byte) {
    return byte >= ' ' && byte <= '~' && byte != '"' && byte != '\\';
  };
  if (!std::ranges::all_of(text, is_plain)) {
    return Literal(
        nlohmann::json(text).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace));
  }
  Separate();
  text_ += '"';
  text_ += text;
  text_ += '"';
}

void JsonText::Number(double number) { Literal(nlohmann::json(number).dump()); }

void JsonText::Nest(char open, Fill fill, char close) {
  Separate();
  text_ += open;
  fill();
  text_ += close;
}

void JsonText::NestIfAny(std::string_view key, char open, Fill fill, char close) {
  const size_t before = text_.size();
  (*this)[key].Nest(open, fill, close);
  if (text_[text_.size() - 2] == open) text_.resize(before);
}

}  // namespace grove::fleet
