#pragma once

#include <functional>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "server/fleet/durable/ledger.h"

namespace grove::fleet {

// Who holds each shared resource, and who waits for it: first come, first served. Only capacities
// are stored here. A claim is in its station's row, beside the tree that relies on it.
class Resources final : public Durable {
 public:
  // Later claims have higher numbers.
  using ClaimNumber = uint64_t;

  struct Claim {
    std::string tree_id;
    Time since;
    bool leaving = false;  // Its tree will give it up whatever else it waits for.
  };
  struct Resource {
    uint32_t capacity = 1;
    std::map<ClaimNumber, Claim> holders;
    std::map<ClaimNumber, Claim> waiters;
  };

  // `notify` is told, on a later turn, of a tree whose claims or wait have changed.
  Resources(Context& context, Ledger& ledger, std::function<void(const std::string&)> notify);

  const std::map<std::string, Resource>& all() const { return by_name_; }
  size_t capacity_count() const { return capacity_count_; }
  bool IsGranted(const std::string& name, ClaimNumber number) const;
  // The trees that wait for each other for ever, if this one is among them. Sorted.
  std::vector<std::string> CycleOf(const std::string& tree_id) const;

  // It may be granted at once.
  ClaimNumber Request(const std::string& name, const std::string& tree_id);
  void MarkLeaving(const std::string& name, ClaimNumber number);
  // Requires that no stored row has it as held.
  void Withdraw(const std::string& name, ClaimNumber number);
  void SetCapacity(const std::string& name, uint32_t capacity);

  // Nothing is granted from the first until the last, by when every claim must be back.
  absl::Status BeginRestore(store::Store& store);
  void RestoreClaim(const std::string& name, ClaimNumber number, Claim claim, bool held);
  void EndRestore();

 private:
  void Save(store::Batch& batch) override;
  void Grant(const std::string& name);
  void NoteWaitEnded(const std::string& tree_id, const std::string& name);
  void ReviewCycles(const std::string& tree_id);
  void Notify(const std::string& tree_id);
  void NotifyWaiters(const Resource& resource);
  bool IsStuck(const std::string& tree_id, const std::set<std::string>& stuck) const;

  Context& context_;
  Ledger& ledger_;
  const std::function<void(const std::string&)> notify_;
  std::map<std::string, Resource> by_name_;
  std::multimap<std::string, std::string> awaited_;  // By tree ID.
  std::set<std::string> in_cycles_;
  std::set<std::string> unsaved_;
  size_t capacity_count_ = 0;
  ClaimNumber last_number_ = 0;
  bool restoring_ = false;
};

}  // namespace grove::fleet
