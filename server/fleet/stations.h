#pragma once

#include <memory>
#include <string>
#include <vector>

#include "absl/container/btree_set.h"
#include "absl/container/flat_hash_map.h"
#include "server/fleet/station.h"

namespace grove::fleet {

// Finds stations by ID, and those with a loaded tree by label.
class Stations {
 public:
  using Set = absl::btree_set<Station*, ById>;

  size_t loaded_count() const { return loaded_.size(); }
  Station* Find(const std::string& id) const;
  // InvalidArgument or NotFound unless a tree is loaded there.
  absl::StatusOr<Station*> FindLoaded(const std::string& id) const;
  Station& FindOrAdd(Fleet& fleet, const std::string& id);

  // By ID: a set that has every match, and as little else as one label allows.
  const Set& Candidates(const Selector& selector) const;
  // The loaded ones, by ID.
  std::vector<Station*> Matching(const Selector& selector) const;
  // The same for a target; NotFound if it names a tree that is not loaded.
  absl::StatusOr<std::vector<Station*>> Matching(const Target& target) const;

  // Indexes a station's tree, or takes it out again while it still has its labels.
  void List(Station& station);
  void Unlist(Station& station);
  // Has Sweep look at a station that may be vacant.
  void Retire(const Station& station) { retired_.push_back(station.id()); }
  void Sweep();

 private:
  absl::flat_hash_map<absl::string_view, std::unique_ptr<Station>> by_id_;
  Set loaded_;
  absl::flat_hash_map<std::string, Set> by_label_;
  std::vector<std::string> retired_;
};

}  // namespace grove::fleet
