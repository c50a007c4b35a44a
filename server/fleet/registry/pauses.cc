#include "server/fleet/registry/pauses.h"

#include <utility>

#include "server/fleet/durable/scan.h"
#include "server/status_macros.h"
#include "server/store/stored.pb.h"

namespace grove::fleet {
namespace {

std::string PauseKey(const std::string& hold_id, const Target& target) {
  return hold_id + (target.tree_id.empty() ? "\nselector " + target.selector.ToString()
                                           : "\ntree " + target.tree_id);
}

}  // namespace

Pauses::Pauses(Context& context, Ledger& ledger) : context_(context), ledger_(ledger) {
  // Or a crash could keep a tree's row that says it was paused, and lose the Pause.
  ledger.AlwaysSaveFirst(*this);
}

const Pause* Pauses::Find(const std::string& hold_id, const Target& target) const {
  const auto found = by_key_.find(PauseKey(hold_id, target));
  return found == by_key_.end() ? nullptr : &found->second;
}

bool Pauses::AnyGroup(const Labels& labels, absl::FunctionRef<bool(const Group&)> visit) const {
  return index_.AnyCandidate(labels, [&](const Group* group) {
    ++context_.stats.selectors_compared;
    return group->selector.Matches(labels) && visit(*group);
  });
}

bool Pauses::AnyCovering(const Labelled& tree, const std::vector<FormerLabels>& former,
                         Visitor visit) const {
  if (by_key_.empty()) return false;
  const auto any_of = [&](const std::vector<const Pause*>& pauses) {
    return std::ranges::any_of(pauses, [&](const Pause* pause) { return visit(*pause); });
  };
  const auto named = by_tree_.find(tree.id());
  return (named != by_tree_.end() && any_of(named->second)) ||
         AnyGroup(tree.labels(), [&](const Group& group) { return any_of(group.pauses); }) ||
         AnyKeeping(tree, former, visit);
}

bool Pauses::AnyKeeping(const Labelled& tree, const std::vector<FormerLabels>& former,
                        Visitor visit) const {
  for (auto old = former.begin(); old != former.end(); ++old) {
    const auto visit_if_first = [&](const Pause* pause) {
      const auto keeps = [&](const FormerLabels& earlier) { return pause->Keeps(earlier); };
      return pause->number <= old->last_pause && std::none_of(former.begin(), old, keeps) &&
             visit(*pause);
    };
    const bool stopped = AnyGroup(old->labels, [&](const Group& group) {
      return !group.selector.Matches(tree.labels()) &&
             std::ranges::any_of(group.pauses, visit_if_first);
    });
    if (stopped) return true;
  }
  return false;
}

void Pauses::Relabel(const Labelled& tree, const Labels& old,
                     std::vector<FormerLabels>& former) const {
  const bool would_lose = AnyGroup(old, [&](const Group& group) {
    const auto keeps = [&](const FormerLabels& kept) { return group.pauses.back()->Keeps(kept); };
    return !group.selector.Matches(tree.labels()) && std::ranges::none_of(former, keeps);
  });
  if (!would_lose) return;
  std::erase_if(former, [&](const FormerLabels& kept) { return kept.labels == old; });
  former.push_back({old, last_number_});
}

bool Pauses::IsNeeded(const FormerLabels& former) const {
  return AnyGroup(former.labels, [&](const Group& group) {
    return !group.selector.terms.empty() && group.pauses.front()->number <= former.last_pause;
  });
}

const Pause& Pauses::Add(v1::Hold hold, const Target& target) {
  const std::string key = PauseKey(hold.hold_id(), target);
  hold.set_tree_id(target.tree_id);
  if (target.tree_id.empty()) hold.set_selector(target.selector.ToString());
  if (ledger_.durable()) unsaved_.insert(key);
  ledger_.Mark(*this);
  return Insert(key, {std::move(hold), target, ++last_number_});
}

const Pause& Pauses::Insert(const std::string& key, Pause added) {
  ++version_;
  const Pause& pause = by_key_[key] = std::move(added);
  if (!pause.target.tree_id.empty()) {
    by_tree_[pause.target.tree_id].push_back(&pause);
    return pause;
  }
  Group& group = groups_[pause.target.selector.terms];
  if (group.pauses.empty()) index_.Add(group.selector = pause.target.selector, &group);
  group.pauses.insert(std::ranges::upper_bound(group.pauses, pause.number, {}, &Pause::number),
                      &pause);
  return pause;
}

void Pauses::Unindex(const Pause& pause) {
  ++version_;
  if (!pause.target.tree_id.empty()) {
    const auto named = by_tree_.find(pause.target.tree_id);
    std::erase(named->second, &pause);
    if (named->second.empty()) by_tree_.erase(named);
    return;
  }
  const auto group = groups_.find(pause.target.selector.terms);
  std::erase(group->second.pauses, &pause);
  if (!group->second.pauses.empty()) return;
  index_.Remove(group->second.selector, &group->second);
  groups_.erase(group);
}

std::vector<Pause> Pauses::Lift(const std::string& hold_id, const Target* target) {
  std::vector<Pause> lifted;
  const std::string first = target != nullptr ? PauseKey(hold_id, *target) : hold_id + "\n";
  auto entry = by_key_.lower_bound(first);
  while (entry != by_key_.end() &&
         (target != nullptr ? entry->first == first : entry->first.starts_with(first))) {
    Unindex(entry->second);
    if (with_rows_.contains(entry->first)) {
      unsaved_.insert(entry->first);
    } else {
      unsaved_.erase(entry->first);
    }
    ledger_.Mark(*this);
    lifted.push_back(std::move(entry->second));
    entry = by_key_.erase(entry);
  }
  return lifted;
}

absl::Status Pauses::Restore(store::Store& store) {
  return ScanRows<stored::Pause>(
      store, store::Table::kHolds, [&](const std::string& key, const stored::Pause& row) {
        Pause pause{.number = row.number()};
        GROVE_ASSIGN_OR_RETURN(pause.target, Target::Parse(row.tree_id(), row.selector()));
        pause.hold.set_hold_id(row.hold_id());
        pause.hold.set_tree_id(row.tree_id());
        pause.hold.set_selector(row.selector());
        pause.hold.set_reason(row.reason());
        pause.hold.set_actor(row.actor());
        *pause.hold.mutable_since() = row.since();
        last_number_ = std::max(last_number_, row.number());
        with_rows_.insert(key);
        Insert(key, std::move(pause));
        return absl::OkStatus();
      });
}

void Pauses::NoteRestored(const FormerLabels& former) {
  last_number_ = std::max(last_number_, former.last_pause);
}

void Pauses::Save(store::Batch& batch) {
  for (const std::string& key : std::exchange(unsaved_, {})) {
    store::Change& change = batch.emplace_back(store::Change{store::Table::kHolds, key});
    const auto found = by_key_.find(key);
    if (found == by_key_.end()) {
      with_rows_.erase(key);
      continue;
    }
    const v1::Hold& hold = found->second.hold;
    stored::Pause row;
    row.set_hold_id(hold.hold_id());
    row.set_tree_id(hold.tree_id());
    row.set_selector(hold.selector());
    row.set_reason(hold.reason());
    row.set_actor(hold.actor());
    *row.mutable_since() = hold.since();
    row.set_number(found->second.number);
    change.value = row.SerializeAsString();
    with_rows_.insert(key);
  }
}

}  // namespace grove::fleet
