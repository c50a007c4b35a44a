#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "grove/engine/compile.h"

namespace grove::engine::internal {

struct Where {
  std::string_view file;
  int line = 1;
  std::string node = {};  // As Definition::Label gives it.
};

// Collects diagnostics, up to a bound for each severity.
class Report {
 public:
  void Error(const Where& where, std::string_view message);
  void Warn(const Where& where, std::string_view message);

  bool failed() const { return errors_ > 0; }
  // Whether a further error would be dropped, so that none is worth a search for a suggestion.
  bool full() const { return errors_ >= kMostOfEach; }

  // False once a further warning would be dropped, so that none is worth writing.
  bool WantsWarning() const { return warnings_ <= kMostOfEach; }
  // DidYouMean, or nothing once this source has had its share of searching.
  std::string Suggest(std::string_view word, std::span<const std::string_view> candidates);

  // By file, in the order in which the files came up, then by line.
  std::vector<Diagnostic> Take() &&;

 private:
  static constexpr size_t kMostOfEach = 50;

  void Add(Diagnostic::Severity severity, const Where& where, std::string_view message);

  std::vector<Diagnostic> diagnostics_;
  size_t letter_pairs_left_ = 20'000'000;
  size_t errors_ = 0;
  size_t warnings_ = 0;
};

}  // namespace grove::engine::internal
