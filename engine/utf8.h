#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <string_view>

// Header-only, so that the SDK can use it without linking the engine.
namespace grove::utf8 {

struct Character {
  char32_t code = 0;
  size_t bytes = 0;  // 0 if the text does not begin with valid UTF-8.
};

inline bool ContinuesCharacter(char byte) { return (byte & 0xC0) == 0x80; }

// Requires that `text` is not empty.
inline Character FirstCharacter(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text.front());
  const auto bytes = static_cast<size_t>(std::countl_one(lead));
  if (bytes == 0) return {lead, 1};
  if (bytes == 1 || bytes > 4 || bytes > text.size()) return {};
  char32_t code = lead & (0x7FU >> bytes);
  for (const char next : text.substr(1, bytes - 1)) {
    if (!ContinuesCharacter(next)) return {};
    code = code << 6 | (next & 0x3F);
  }
  constexpr std::array<char32_t, 5> kLeast = {0, 0, 0x80, 0x800, 0x10000};
  const bool surrogate = code >= 0xD800 && code <= 0xDFFF;
  return code < kLeast[bytes] || code > 0x10FFFF || surrogate ? Character{}
                                                              : Character{code, bytes};
}

// The length of the longest prefix that is valid.
inline size_t ValidPrefix(std::string_view text) {
  size_t valid = 0;
  while (valid < text.size()) {
    const size_t bytes = FirstCharacter(text.substr(valid)).bytes;
    if (bytes == 0) break;
    valid += bytes;
  }
  return valid;
}

inline bool IsValid(std::string_view text) { return ValidPrefix(text) == text.size(); }

// At most `bytes` of `text`, cut between characters.
inline std::string_view Prefix(std::string_view text, size_t bytes) {
  while (bytes > 0 && bytes < text.size() && ContinuesCharacter(text[bytes])) --bytes;
  return text.substr(0, bytes);
}

}  // namespace grove::utf8
