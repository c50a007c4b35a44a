#include "server/fleet/registry/resources.h"

#include <algorithm>
#include <utility>

#include "server/fleet/durable/scan.h"
#include "server/store/stored.pb.h"

namespace grove::fleet {

Resources::Resources(Context& context, Ledger& ledger,
                     std::function<void(const std::string&)> notify)
    : context_(context), ledger_(ledger), notify_(std::move(notify)) {
  // Or a crash could keep a grant, and lose the capacity that allowed it.
  ledger.AlwaysSaveFirst(*this);
}

bool Resources::IsGranted(const std::string& name, ClaimNumber number) const {
  return by_name_.at(name).holders.contains(number);
}

Resources::ClaimNumber Resources::Request(const std::string& name, const std::string& tree_id) {
  const ClaimNumber number = ++last_number_;
  by_name_[name].waiters[number] = {tree_id, context_.now};
  awaited_.emplace(tree_id, name);
  Grant(name);
  ReviewCycles(tree_id);
  return number;
}

void Resources::MarkLeaving(const std::string& name, ClaimNumber number) {
  by_name_.at(name).holders.at(number).leaving = true;
  ReviewCycles("");
}

void Resources::Withdraw(const std::string& name, ClaimNumber number) {
  Resource& resource = by_name_.at(name);
  const bool held = resource.holders.erase(number) > 0;
  if (const auto waiter = resource.waiters.extract(number)) {
    NoteWaitEnded(waiter.mapped().tree_id, name);
  }
  if (held) NotifyWaiters(resource);
  Grant(name);
  ReviewCycles("");
}

void Resources::SetCapacity(const std::string& name, uint32_t capacity) {
  const uint32_t old = std::exchange(by_name_[name].capacity, capacity);
  capacity_count_ = capacity_count_ + (capacity != 1 ? 1 : 0) - (old != 1 ? 1 : 0);
  if (old != capacity) {
    if (ledger_.durable()) unsaved_.insert(name);
    ledger_.Mark(*this);
    NotifyWaiters(by_name_[name]);
  }
  Grant(name);
  ReviewCycles("");
}

// Also forgets a resource of which there is nothing to know.
void Resources::Grant(const std::string& name) {
  const auto found = by_name_.find(name);
  Resource& resource = found->second;
  while (!restoring_ && !resource.waiters.empty() && resource.holders.size() < resource.capacity) {
    Claim& claim = resource.holders.insert(resource.waiters.extract(resource.waiters.begin()))
                       .position->second;
    claim.since = context_.now;
    NoteWaitEnded(claim.tree_id, name);
    Notify(claim.tree_id);
    ReviewCycles(claim.tree_id);
  }
  if (resource.capacity == 1 && resource.holders.empty() && resource.waiters.empty()) {
    by_name_.erase(found);
  }
}

void Resources::NoteWaitEnded(const std::string& tree_id, const std::string& name) {
  const auto [first, last] = awaited_.equal_range(tree_id);
  awaited_.erase(std::find_if(first, last, [&](const auto& each) { return each.second == name; }));
}

void Resources::Notify(const std::string& tree_id) {
  context_.waits.At(context_.now, [this, tree_id] { notify_(tree_id); });
}

// What each waits for names the holders.
void Resources::NotifyWaiters(const Resource& resource) {
  for (const auto& waiter : resource.waiters) Notify(waiter.second.tree_id);
}

// A cycle can only have formed through `tree_id`, and any may have broken.
void Resources::ReviewCycles(const std::string& tree_id) {
  std::erase_if(in_cycles_, [&](const std::string& member) {
    Notify(member);  // If its cycle stands, it may have other members.
    return CycleOf(member).empty();
  });
  for (const std::string& member : CycleOf(tree_id)) {
    if (in_cycles_.insert(member).second) Notify(member);
  }
}

// Whether it waits for a resource that only trees among `stuck` could give up.
bool Resources::IsStuck(const std::string& tree_id, const std::set<std::string>& stuck) const {
  const auto [first, last] = awaited_.equal_range(tree_id);
  return std::any_of(first, last, [&](const auto& wait) {
    const Resource& resource = by_name_.at(wait.second);
    const size_t staying = std::ranges::count_if(resource.holders, [&](const auto& holder) {
      return !holder.second.leaving && stuck.contains(holder.second.tree_id);
    });
    return staying >= resource.capacity;
  });
}

std::vector<std::string> Resources::CycleOf(const std::string& tree_id) const {
  constexpr size_t kMostFollowed = 64;
  // The trees among `allowed` that it waits for, directly or through others that wait.
  const auto follow = [&](const auto& allowed) {
    std::set<std::string> reached;
    for (std::vector<const std::string*> open = {&tree_id}; !open.empty();) {
      const auto [first, last] = awaited_.equal_range(*open.back());
      open.pop_back();
      for (auto wait = first; wait != last; ++wait) {
        for (const auto& holder : by_name_.at(wait->second).holders) {
          const std::string& id = holder.second.tree_id;
          if (holder.second.leaving || !allowed.contains(id)) continue;
          if (reached.size() < kMostFollowed && reached.insert(id).second) open.push_back(&id);
        }
      }
    }
    return reached;
  };
  if (!awaited_.contains(tree_id)) return {};
  std::set<std::string> stuck = follow(awaited_);
  while (stuck.contains(tree_id) &&
         std::erase_if(stuck, [&](const std::string& id) { return !IsStuck(id, stuck); }) > 0) {
  }
  if (!stuck.contains(tree_id)) return {};
  stuck = follow(stuck);
  if (!stuck.contains(tree_id)) return {};
  return {stuck.begin(), stuck.end()};
}

absl::Status Resources::BeginRestore(store::Store& store) {
  restoring_ = true;
  return ScanRows<stored::Resource>(store, store::Table::kResources,
                                    [&](const std::string& name, const stored::Resource& row) {
                                      by_name_[name].capacity = row.capacity();
                                      ++capacity_count_;
                                      return absl::OkStatus();
                                    });
}

void Resources::RestoreClaim(const std::string& name, ClaimNumber number, Claim claim, bool held) {
  if (!held) awaited_.emplace(claim.tree_id, name);
  Resource& resource = by_name_[name];
  (held ? resource.holders : resource.waiters)[number] = std::move(claim);
  last_number_ = std::max(last_number_, number);
}

void Resources::EndRestore() {
  restoring_ = false;
  for (auto next = by_name_.begin(); next != by_name_.end();) Grant(std::string((next++)->first));
  for (const auto& wait : awaited_) ReviewCycles(wait.first);
}

void Resources::Save(store::Batch& batch) {
  for (const std::string& name : std::exchange(unsaved_, {})) {
    store::Change& change = batch.emplace_back(store::Change{store::Table::kResources, name});
    const auto found = by_name_.find(name);
    if (found == by_name_.end() || found->second.capacity == 1) continue;
    stored::Resource row;
    row.set_capacity(found->second.capacity);
    change.value = row.SerializeAsString();
  }
}

}  // namespace grove::fleet
