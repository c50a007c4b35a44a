#pragma once

#include <concepts>
#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace grove::engine::internal {

inline void Append(std::string& text, std::string_view part) { text += part; }
inline void Append(std::string& text, std::integral auto part) { text += std::to_string(part); }

// absl::StrCat for std::string_view, which this Abseil does not take.
template <typename... Parts>
std::string Cat(const Parts&... parts) {
  std::string text;
  (Append(text, parts), ...);
  return text;
}

std::string_view Trim(std::string_view text);

// Valid UTF-8 that is safe in a terminal: control characters and stray bytes become \xNN.
std::string Printable(std::string_view text);

// Printable, cut to a length that suits a message.
std::string Excerpt(std::string_view text);

// An excerpt in double quotes.
std::string Quote(std::string_view text);

// The candidate that `word` is most likely a misspelling of, if any is near enough.
std::optional<std::string_view> Nearest(std::string_view word,
                                        std::span<const std::string_view> candidates);

// "; did you mean X?" for the nearest candidate, or nothing.
std::string DidYouMean(std::string_view word, std::span<const std::string_view> candidates);

}  // namespace grove::engine::internal
