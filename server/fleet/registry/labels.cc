#include "server/fleet/registry/labels.h"

namespace grove::fleet {

const Labelled* LabelIndex::Find(const std::string& id) const {
  const auto found = all_.find(id);
  return found == all_.end() ? nullptr : *found;
}

const TreeSet& LabelIndex::Candidates(const Selector& selector) const {
  static const TreeSet kNone;
  const TreeSet* fewest = &all_;
  for (const std::string& term : selector.terms) {
    const auto found = by_label_.find(term);
    if (found == by_label_.end()) return kNone;
    if (found->second.size() <= fewest->size()) fewest = &found->second;
  }
  return *fewest;
}

void LabelIndex::Add(Labelled& tree) {
  all_.insert(&tree);
  for (const std::string& label : tree.labels()) by_label_[label].insert(&tree);
}

void LabelIndex::Remove(Labelled& tree) {
  all_.erase(&tree);
  for (const std::string& label : tree.labels()) {
    const auto found = by_label_.find(label);
    found->second.erase(&tree);
    if (found->second.empty()) by_label_.erase(found);
  }
}

}  // namespace grove::fleet
