#include "grove/engine/internal/text.h"

#include <algorithm>
#include <array>
#include <numeric>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "grove/engine/utf8.h"

namespace grove::engine::internal {
namespace {

constexpr size_t kExcerptBytes = 80;
constexpr size_t kLongestSuggestion = 48;

// Including those that break or reorder a line.
bool IsControl(char32_t code) {
  return code < 0x20 || (code >= 0x7F && code < 0xA0) || (code >= 0x2028 && code <= 0x202E) ||
         (code >= 0x2066 && code <= 0x2069);
}

// Ignores case, and gives up at `too_far`. Requires that `b` is no longer than kLongestSuggestion.
size_t EditDistance(std::string_view a, std::string_view b, size_t too_far) {
  std::array<size_t, kLongestSuggestion + 1> row{};
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    size_t diagonal = row[0]++;
    for (size_t i = 1; i <= b.size(); ++i) {
      const bool differs = absl::ascii_tolower(letter) != absl::ascii_tolower(b[i - 1]);
      const size_t best = std::min({row[i] + 1, row[i - 1] + 1, diagonal + (differs ? 1 : 0)});
      diagonal = std::exchange(row[i], best);
    }
    if (*std::min_element(row.begin(), row.begin() + b.size() + 1) >= too_far) return too_far;
  }
  return row[b.size()];
}

}  // namespace

std::string_view Trim(std::string_view text) {
  const absl::string_view trimmed = absl::StripAsciiWhitespace({text.data(), text.size()});
  return {trimmed.data(), trimmed.size()};
}

std::string Printable(std::string_view text) {
  std::string printable;
  while (!text.empty()) {
    const auto [code, bytes] = utf8::FirstCharacter(text);
    const bool control = IsControl(code);
    if (control) {
      printable += "\\x" + absl::BytesToHexString({text.data(), 1});
    } else {
      printable += text.substr(0, bytes);
    }
    text.remove_prefix(control ? 1 : bytes);
  }
  return printable;
}

std::string Excerpt(std::string_view text) {
  if (text.size() <= kExcerptBytes) return Printable(text);
  return Printable(text.substr(0, utf8::ValidPrefix(text.substr(0, kExcerptBytes)))) + "…";
}

std::string Quote(std::string_view text) { return Cat("\"", Excerpt(text), "\""); }

std::optional<std::string_view> Nearest(std::string_view word,
                                        std::span<const std::string_view> candidates) {
  std::optional<std::string_view> nearest;
  size_t too_far = std::min<size_t>(word.size() / 4 + 2, 4);
  for (const std::string_view candidate : candidates) {
    const auto [shorter, longer] = std::minmax({word.size(), candidate.size()});
    if (longer > kLongestSuggestion || longer - shorter >= too_far) continue;
    const size_t distance = EditDistance(word, candidate, too_far);
    if (distance < too_far && distance < shorter) {
      too_far = distance;
      nearest = candidate;
    }
  }
  return nearest;
}

std::string DidYouMean(std::string_view word, std::span<const std::string_view> candidates) {
  const std::optional<std::string_view> nearest = Nearest(word, candidates);
  return nearest ? Cat("; did you mean ", Printable(*nearest), "?") : "";
}

}  // namespace grove::engine::internal
