#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "google/protobuf/map.h"

namespace grove::fleet {

// Each is "key=value". Sorted.
using Labels = std::vector<std::string>;

inline constexpr size_t kMaxLabels = 32;

absl::StatusOr<Labels> ParseLabels(const google::protobuf::Map<std::string, std::string>& labels);

// Matches the trees that have all of its terms.
struct Selector {
  static absl::StatusOr<Selector> Parse(const std::string& text);

  bool Matches(const Labels& labels) const { return std::ranges::includes(labels, terms); }
  // The same for all spellings of it.
  std::string ToString() const;

  Labels terms;
};

// What a request is about: one tree, or a selector's.
struct Target {
  // Exactly one must be given.
  static absl::StatusOr<Target> Parse(const std::string& tree_id, const std::string& selector);

  bool Matches(const std::string& id, const Labels& labels) const {
    return tree_id.empty() ? selector.Matches(labels) : tree_id == id;
  }

  std::string tree_id;  // If empty, `selector` applies.
  Selector selector;
};

}  // namespace grove::fleet
