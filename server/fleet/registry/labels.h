#pragma once

#include <string>
#include <utility>

#include "absl/container/btree_set.h"
#include "absl/container/flat_hash_map.h"
#include "server/fleet/registry/selector.h"

namespace grove::fleet {

// A tree ID and its labels: all that the registries know of a station.
class Labelled {
 public:
  explicit Labelled(std::string id) : id_(std::move(id)) {}

  const std::string& id() const { return id_; }
  const Labels& labels() const { return labels_; }

 protected:
  Labels labels_;

 private:
  const std::string id_;
};

// So that what happens to many trees never depends on their addresses.
struct ById {
  using is_transparent = void;
  bool operator()(const Labelled* a, const Labelled* b) const { return a->id() < b->id(); }
  bool operator()(const Labelled* a, const std::string& b) const { return a->id() < b; }
  bool operator()(const std::string& a, const Labelled* b) const { return a < b->id(); }
};
using TreeSet = absl::btree_set<Labelled*, ById>;

// The trees that lists show and selectors reach.
class LabelIndex {
 public:
  // Null if it is not listed.
  const Labelled* Find(const std::string& id) const;
  // A set that has every match, and as little else as one label allows.
  const TreeSet& Candidates(const Selector& selector) const;

  // A tree's labels must not change in between.
  void Add(Labelled& tree);
  void Remove(Labelled& tree);

 private:
  TreeSet all_;
  absl::flat_hash_map<std::string, TreeSet> by_label_;
};

}  // namespace grove::fleet
