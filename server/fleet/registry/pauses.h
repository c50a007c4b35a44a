#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "server/fleet/durable/ledger.h"
#include "server/fleet/registry/labels.h"
#include "server/fleet/registry/selector_index.h"

namespace grove::fleet {

// Labels that a tree ID has had. The Pauses that matched them go on covering it.
struct FormerLabels {
  Labels labels;
  uint64_t last_pause = 0;  // The number of the last Pause before they were given up.
};

// One Pause on one target. The API calls it a Hold.
struct Pause {
  // Whether it covers the tree by what its labels were.
  bool Keeps(const FormerLabels& former) const {
    return target.tree_id.empty() && number <= former.last_pause &&
           target.selector.Matches(former.labels);
  }

  v1::Hold hold;
  Target target;
  uint64_t number = 0;  // Later ones have higher numbers.
};

// The Pauses that are in force.
class Pauses final : public Durable {
 public:
  using Visitor = absl::FunctionRef<bool(const Pause&)>;

  Pauses(Context& context, Ledger& ledger);

  // By hold ID, then target.
  const std::map<std::string, Pause>& all() const { return by_key_; }
  // Changes whenever one comes or goes.
  uint64_t version() const { return version_; }
  // Null if that hold does not have that target.
  const Pause* Find(const std::string& hold_id, const Target& target) const;

  // Visits each that covers the tree, once. Stops, and returns true, once `visit` does.
  bool AnyCovering(const Labelled& tree, const std::vector<FormerLabels>& former,
                   Visitor visit) const;
  // The same for those that cover it by its former labels alone.
  bool AnyKeeping(const Labelled& tree, const std::vector<FormerLabels>& former,
                  Visitor visit) const;
  // Adds `old` to `former` if a Pause would otherwise lose the tree, now that it has new labels.
  void Relabel(const Labelled& tree, const Labels& old, std::vector<FormerLabels>& former) const;
  bool IsNeeded(const FormerLabels& former) const;

  // Requires that Find has nothing.
  const Pause& Add(v1::Hold hold, const Target& target);
  // Lifts the hold from `target` or, if that is null, from all, and returns what it has lifted.
  std::vector<Pause> Lift(const std::string& hold_id, const Target* target);

  absl::Status Restore(store::Store& store);
  void NoteRestored(const FormerLabels& former);

 private:
  // The Pauses that have one selector, oldest first.
  struct Group {
    Selector selector;
    std::vector<const Pause*> pauses;
  };

  void Save(store::Batch& batch) override;
  const Pause& Insert(const std::string& key, Pause added);
  void Unindex(const Pause& pause);
  bool AnyGroup(const Labels& labels, absl::FunctionRef<bool(const Group&)> visit) const;

  Context& context_;
  Ledger& ledger_;
  std::map<std::string, Pause> by_key_;
  absl::flat_hash_map<std::string, std::vector<const Pause*>> by_tree_;
  std::map<Labels, Group> groups_;
  SelectorIndex<const Group> index_;
  uint64_t last_number_ = 0;
  uint64_t version_ = 1;
  std::set<std::string> unsaved_;
  std::set<std::string> with_rows_;
};

}  // namespace grove::fleet
