#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "absl/container/btree_map.h"
#include "server/fleet/durable/ledger.h"
#include "server/store/history.h"

namespace grove::fleet {

using store::HistoryPosition;

// The writing side of the history. An entry gets its position as it happens, and is stored with its
// station, so entries reach the store out of order. Readers therefore see no further than
// `visible()`, below which nothing can still arrive. What a crash loses leaves its positions unused
// for ever, since each server reserves those that it shows.
class Chronicle final : private Rider, private Alarm {
 public:
  // What one station has yet to store. It may outlive that station.
  struct Outbox {
    struct Run {
      std::string id;
      uint64_t number = 0;
      bool is_new = false;  // The store knows nothing of it.
      bool ended = false;
      store::Change change;
    };

    // Whether the store may not yet have that run's latest change.
    bool HasUnstored(const std::string& run_id) const;

    std::string tree_id;
    const Durable* owner = nullptr;
    HistoryPosition first = 0;  // Of the entries that wait, or 0.
    size_t bytes = 0;
    bool dropping = false;
    std::vector<store::Change> events;
    std::vector<Run> runs;
    std::vector<std::string> runs_in_flight;
    stored::Repeats repeats;
    bool repeats_changed = false;
  };

  Chronicle(Context& context, Ledger& ledger);

  // Before any station is made.
  absl::Status Restore(store::Store& store);

  HistoryPosition Issue() { return ++last_; }
  HistoryPosition last() const { return last_; }
  HistoryPosition visible() const;
  // Empty for a position that is not reserved yet.
  std::string CursorOf(HistoryPosition position) const;
  // 0 for an empty one.
  absl::StatusOr<HistoryPosition> ParseCursor(const std::string& cursor) const;

  // Whether so much waits for the store that this outbox should take no more.
  bool IsFull(const Outbox& outbox) const;
  // Each gives the entry its position, time and tree.
  HistoryPosition AppendEvent(const std::shared_ptr<Outbox>& outbox, stored::HistoryEntry& entry);
  // `event` is only borrowed, and so not copied.
  HistoryPosition AppendEvent(const std::shared_ptr<Outbox>& outbox,
                              std::span<const std::string> labels, v1::Event& event);
  // `is_new` if it is the run's first record. Returns false if it had to drop an older run.
  bool AppendRun(const std::shared_ptr<Outbox>& outbox, stored::HistoryEntry& entry, bool is_new);
  // For the owner's Save.
  void Take(const std::shared_ptr<Outbox>& outbox, store::Batch& batch);

  // Has what waits go into a batch now, and one step of pruning with it.
  void Hurry();
  // The same, and for all that is yet to come, since time has stopped.
  void Flush();
  // The time before which entries are too old, in Unix time.
  int64_t expiry_ns() const;

 private:
  void Ring() override;
  bool has_unsaved() const override { return !waiting_.empty(); }
  void Ride(store::Batch& batch) override;
  void Stored() override;
  store::Change Stamp(const std::shared_ptr<Outbox>& outbox, stored::HistoryEntry& entry);
  void Discount(Outbox& outbox, size_t bytes);

  Context& context_;
  Ledger& ledger_;
  HistoryPosition first_ = 0;  // This server's are above it.
  HistoryPosition last_ = 0;
  HistoryPosition reserved_ = 0;
  HistoryPosition reserved_in_flight_ = 0;
  absl::btree_map<HistoryPosition, std::shared_ptr<Outbox>> waiting_;  // By `first`.
  std::vector<std::shared_ptr<Outbox>> in_flight_;
  HistoryPosition first_in_flight_ = UINT64_MAX;
  size_t waiting_bytes_ = 0;
  stored::HistoryEntry scratch_;  // Kept for the room that its strings have.
  HistoryPosition hurried_through_ = 0;
  bool upkeep_due_ = false;
  bool flushing_ = false;
};

}  // namespace grove::fleet
