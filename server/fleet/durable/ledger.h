#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <vector>

#include "absl/container/btree_map.h"
#include "server/fleet/base/context.h"
#include "server/store/store.h"

namespace grove::fleet {

// A place in the order of all changes. 0 is always stored.
using Ticket = uint64_t;

// Counts the times that one thing has been saved.
using SaveNumber = uint64_t;

// Something that has rows in the store. It must live until its ticket is stored.
class Durable {
 public:
  virtual ~Durable() = default;

  // Covers every change that has been marked.
  Ticket ticket() const { return ticket_; }
  bool marked() const { return marked_; }
  SaveNumber saves_begun() const { return saves_begun_; }
  SaveNumber saves_stored() const { return saves_stored_; }

 private:
  friend class Ledger;

  virtual void Save(store::Batch& batch) = 0;
  // What Save last gave is now stored, or the store has begun or ceased to fail.
  virtual void CommitEnded() {}

  Ticket ticket_ = 0;
  SaveNumber saves_begun_ = 0;
  SaveNumber saves_stored_ = 0;
  bool marked_ = false;
};

// What adds to the end of every batch, even with no store for the rest.
class Rider {
 public:
  virtual bool has_unsaved() const = 0;
  virtual void Ride(store::Batch& batch) = 0;
  // What Ride last gave is now stored.
  virtual void Stored() = 0;

 protected:
  ~Rider() = default;
};

// Group commit: gathers what has changed into batches, one in flight at a time, and tells who waits
// for them. With no store, everything counts as stored at once.
//
// A batch may be cut after any thing, and has each as it is then, with changes that are later than
// its ticket. So what other rows depend on must go first.
class Ledger final : private Alarm {
 public:
  Ledger(Context& context, bool durable);

  bool durable() const { return durable_; }
  // Not OK while the store fails.
  const absl::Status& health() const { return health_; }

  // Has the changes of `thing` go into the very next batch, whatever waits ahead of it.
  void AlwaysSaveFirst(Durable& thing) { first_.push_back(&thing); }
  void SetRider(Rider& rider) { rider_ = &rider; }
  // Has a batch made even if nothing else changes.
  void SaveRider() { rider_due_ = true; }
  // Notes that `thing` has changed, and returns the ticket of that change.
  Ticket Mark(Durable& thing);
  bool IsStored(Ticket ticket) const { return ticket <= stored_; }
  // Calls `done` once `ticket` is stored, or with an error as soon as the store fails.
  void After(Ticket ticket, std::function<void(const absl::Status&)> done);

  // Has the service clock stored now, or regularly for as long as any tree has a timer.
  void SaveClock() { clock_due_ = durable_; }
  void KeepClock();

  // Whether everything is stored.
  bool idle() const { return batch_ == nullptr && !due() && !rider_->has_unsaved(); }
  // The next batch to commit, or null. Answer each with Committed.
  std::shared_ptr<const store::Batch> TakeBatch();
  void Committed(const absl::Status& status);

 private:
  bool due() const { return !queue_.empty() || clock_due_ || rider_due_; }
  void Ring() override;
  store::Batch Gather();

  Context& context_;
  const bool durable_;
  absl::Status health_;
  std::vector<Durable*> first_;
  std::deque<Durable*> queue_;
  Ticket issued_ = 0;
  Ticket stored_ = 0;
  absl::btree_multimap<Ticket, std::function<void(const absl::Status&)>> waiters_;
  bool clock_due_ = false;
  Rider* rider_ = nullptr;
  bool rider_due_ = false;

  std::shared_ptr<const store::Batch> batch_;  // In flight, or failed and to be tried again.
  std::vector<Durable*> batch_members_;
  Ticket batch_ticket_ = 0;
  Time batch_sent_;
  Time retry_at_ = kNever;
};

}  // namespace grove::fleet
