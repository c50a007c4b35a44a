#pragma once

#include <memory>
#include <string>
#include <vector>

#include "server/fleet/station/commons.h"
#include "server/fleet/station/recent_events.h"

namespace grove::fleet {

// Where one tree ID's events and run records go: to the history, its watchers, the log, the metrics
// and GetTree. The first and the last fold a step that keeps repeating into a count. A STEP goes to
// the history alone, and a COMMAND to that and the latest events.
class Trail {
 public:
  // `owner` is what stores the tree's state, and calls Save.
  Trail(Commons& commons, const Labelled& tree, const Durable& owner);
  ~Trail();

  // The latest, serialized, with no `tree_id`, oldest first.
  std::vector<std::string> Recent() const { return recent_.List(commons_.context); }
  // The runs of the tree that is loaded, and of those that it replaced, are after this position.
  HistoryPosition loaded_after() const { return loaded_after_; }
  void set_loaded_after(HistoryPosition position) { loaded_after_ = position; }
  // Whether the store may not yet have that run's latest change.
  bool HasUnstored(const std::string& run_id) const;

  // `event` has its kind and time, and gets its tree and cursor. Only those `in_run` are folded.
  void AddEvent(v1::Event& event, bool in_run);
  // After each change to a run's record. `is_new` for its first.
  void AddRun(uint64_t number, const v1::RunRecord& run, bool is_new);
  // The tree has been unloaded.
  void Clear();
  void Save(store::Batch& batch);

 private:
  class Folds;

  std::shared_ptr<Chronicle::Outbox> OpenOutbox();
  stored::HistoryEntry NewEntry() const;
  HistoryPosition Append(v1::Event& event);
  void NoteDropped(const std::shared_ptr<Chronicle::Outbox>& outbox);

  Commons& commons_;
  const Labelled& tree_;
  const Durable& owner_;
  HistoryPosition loaded_after_;
  std::weak_ptr<Chronicle::Outbox> outbox_;
  std::unique_ptr<Folds> folds_;  // Only once an event has come twice.
  RecentEvents recent_;
};

}  // namespace grove::fleet
