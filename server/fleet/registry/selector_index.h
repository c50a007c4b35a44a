#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "server/fleet/registry/selector.h"

namespace grove::fleet {

// Finds the things whose selectors may match some labels, without looking at all of them.
template <typename Thing>
class SelectorIndex {
 public:
  // Under the least crowded term, so that `site=north,robot=17` is not compared with all of its
  // site.
  void Add(const Selector& selector, Thing* thing) {
    const auto crowd = [&](const std::string& term) {
      const auto found = by_term_.find(term);
      return found == by_term_.end() ? 0 : found->second.size();
    };
    const Labels& terms = selector.terms;
    by_term_[terms.empty() ? kAll : *std::ranges::min_element(terms, {}, crowd)].push_back(thing);
  }

  void Remove(const Selector& selector, Thing* thing) {
    if (selector.terms.empty()) RemoveFrom(kAll, thing);
    for (const std::string& term : selector.terms) RemoveFrom(term, thing);
  }

  // Stops, and returns true, once `visit` does.
  template <typename Visit>
  bool AnyCandidate(const Labels& labels, const Visit& visit) const {
    if (by_term_.empty()) return false;
    const auto under = [&](absl::string_view term) {
      const auto found = by_term_.find(term);
      return found != by_term_.end() && std::ranges::any_of(found->second, visit);
    };
    return under(kAll) || std::ranges::any_of(labels, under);
  }

 private:
  static constexpr const char* kAll = "*";

  void RemoveFrom(const std::string& term, Thing* thing) {
    const auto found = by_term_.find(term);
    if (found == by_term_.end()) return;
    std::erase(found->second, thing);
    if (found->second.empty()) by_term_.erase(found);
  }

  absl::flat_hash_map<std::string, std::vector<Thing*>> by_term_;
};

}  // namespace grove::fleet
