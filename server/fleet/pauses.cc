#include "server/fleet/pauses.h"

#include <utility>

#include "server/status_macros.h"

namespace grove::fleet {
namespace {

std::string PauseKey(const std::string& hold_id, const Target& target) {
  return hold_id + (target.tree_id.empty() ? "\nselector " + target.selector.ToString()
                                           : "\ntree " + target.tree_id);
}

}  // namespace

std::vector<const Pauses::Pause*> Pauses::Covering(const std::string& tree_id,
                                                   const Labels& labels) const {
  std::vector<const Pause*> covering;
  for (const std::string& index : {tree_id, std::string()}) {
    const auto found = by_tree_.find(index);
    if (found == by_tree_.end()) continue;
    for (const Pause* pause : found->second) {
      if (pause->target.Matches(tree_id, labels)) covering.push_back(pause);
    }
  }
  return covering;
}

bool Pauses::Has(const std::string& hold_id, const Target& target) const {
  return by_key_.contains(PauseKey(hold_id, target));
}

void Pauses::Add(v1::Hold hold, const Target& target) {
  const std::string key = PauseKey(hold.hold_id(), target);
  hold.set_tree_id(target.tree_id);
  if (target.tree_id.empty()) hold.set_selector(target.selector.ToString());
  const auto [entry, added] = by_key_.try_emplace(key, Pause{std::move(hold), target});
  if (!added) return;
  by_tree_[target.tree_id].push_back(&entry->second);
  unsaved_.insert(key);
}

std::vector<Target> Pauses::Lift(const std::string& hold_id, const Target* target) {
  std::vector<Target> lifted;
  auto entry = by_key_.lower_bound(hold_id + "\n");
  while (entry != by_key_.end() && entry->second.hold.hold_id() == hold_id) {
    if (target != nullptr && entry->first != PauseKey(hold_id, *target)) {
      ++entry;
      continue;
    }
    const std::string& index = lifted.emplace_back(entry->second.target).tree_id;
    std::erase(by_tree_[index], &entry->second);
    if (by_tree_[index].empty()) by_tree_.erase(index);
    if (with_rows_.contains(entry->first)) {
      unsaved_.insert(entry->first);
    } else {
      unsaved_.erase(entry->first);
    }
    entry = by_key_.erase(entry);
  }
  return lifted;
}

absl::Status Pauses::Restore(const v1::Hold& hold) {
  GROVE_ASSIGN_OR_RETURN(const Target target, Target::Parse(hold.tree_id(), hold.selector()));
  Add(hold, target);
  with_rows_.merge(unsaved_);
  return absl::OkStatus();
}

void Pauses::Save(store::Batch& batch) {
  for (const std::string& key : std::exchange(unsaved_, {})) {
    store::Change& change = batch.emplace_back(store::Change{store::Table::kHolds, key});
    if (const auto found = by_key_.find(key); found != by_key_.end()) {
      change.value = found->second.hold.SerializeAsString();
      with_rows_.insert(key);
    } else {
      with_rows_.erase(key);
    }
  }
}

}  // namespace grove::fleet
