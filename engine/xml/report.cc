#include "grove/engine/xml/report.h"

#include <algorithm>
#include <map>

#include "grove/engine/bounds.h"
#include "grove/engine/internal/text.h"

namespace grove::engine {

std::string Diagnostic::ToString() const {
  return internal::Printable(internal::Cat(
      file, ":", line, severity == Severity::kError ? ": error: " : ": warning: ", message));
}

namespace internal {

void Report::Error(const Where& where, std::string_view message) {
  if (errors_++ < kMostOfEach) Add(Diagnostic::Severity::kError, where, message);
}

void Report::Warn(const Where& where, std::string_view message) {
  if (warnings_++ < kMostOfEach) Add(Diagnostic::Severity::kWarning, where, message);
}

std::string Report::Suggest(std::string_view word, std::span<const std::string_view> candidates) {
  const size_t letter_pairs = candidates.size() * (word.size() + 1) * (word.size() + 1);
  if (letter_pairs > letter_pairs_left_) return "";
  letter_pairs_left_ -= letter_pairs;
  return DidYouMean(word, candidates);
}

void Report::Add(Diagnostic::Severity severity, const Where& where, std::string_view message) {
  diagnostics_.push_back({severity, Printable(where.file.substr(0, kMaxNameBytes)),
                          std::max(where.line, 1), where.node,
                          Cat(where.node, where.node.empty() ? "" : ": ", message)});
}

std::vector<Diagnostic> Report::Take() && {
  std::map<std::string, size_t> order;
  for (const Diagnostic& diagnostic : diagnostics_) order.emplace(diagnostic.file, order.size());
  std::stable_sort(diagnostics_.begin(), diagnostics_.end(), [&](const auto& a, const auto& b) {
    return std::pair(order[a.file], a.line) < std::pair(order[b.file], b.line);
  });
  if (full() || warnings_ > kMostOfEach) {
    const Diagnostic last = diagnostics_.back();
    Add(Diagnostic::Severity::kWarning, {last.file, last.line},
        Cat("only the first ", kMostOfEach, " errors and ", kMostOfEach, " warnings are shown"));
  }
  return std::move(diagnostics_);
}

}  // namespace internal
}  // namespace grove::engine
