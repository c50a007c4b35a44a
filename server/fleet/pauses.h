#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "grove/v1/state.pb.h"
#include "server/fleet/ledger.h"
#include "server/fleet/selector.h"

namespace grove::fleet {

// The named holds that are in force.
class Pauses final : public Durable {
 public:
  struct Pause {
    v1::Hold hold;
    Target target;
  };

  // By hold ID, then target.
  const std::map<std::string, Pause>& all() const { return by_key_; }
  std::vector<const Pause*> Covering(const std::string& tree_id, const Labels& labels) const;
  bool Has(const std::string& hold_id, const Target& target) const;

  // Does nothing if that hold has that target already.
  void Add(v1::Hold hold, const Target& target);
  // Lifts the hold from `target` or, if that is null, from all. Returns the targets that it had.
  std::vector<Target> Lift(const std::string& hold_id, const Target* target);

  absl::Status Restore(const v1::Hold& hold);

 private:
  void Save(store::Batch& batch) override;

  std::map<std::string, Pause> by_key_;
  absl::flat_hash_map<std::string, std::vector<const Pause*>> by_tree_;  // "" for selectors.
  std::set<std::string> unsaved_;
  std::set<std::string> with_rows_;
};

}  // namespace grove::fleet
