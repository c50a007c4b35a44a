#pragma once

#include <string>
#include <utility>
#include <vector>

#include "grove/v1/state.pb.h"
#include "server/fleet/base/types.h"
#include "server/store/store.h"

namespace grove::fleet {

// One tree's queued and latest runs. Named and unnamed runs are pruned apart, so that a controller
// that ticks without run IDs cannot push out the records that make another's retries safe.
class RunLog {
 public:
  struct Run {
    uint64_t number = 0;   // A run gets a new one when it leaves the queue.
    v1::RunRecord record;  // With no `tree_id`.
    bool unsaved = false;
    bool has_row = false;
  };

  static bool IsUnnamed(const std::string& run_id) { return run_id.starts_with('#'); }
  static bool IsOver(const v1::RunRecord& record) {
    return record.state() != v1::RunRecord::ACTIVE && record.state() != v1::RunRecord::QUEUED;
  }

  const std::vector<Run>& oldest_first() const { return runs_; }
  bool active() const { return latest().state() == v1::RunRecord::ACTIVE; }
  // The active run, or else the last that began. Empty if there is none.
  const v1::RunRecord& latest() const {
    return latest_ < runs_.size() ? runs_[latest_].record : v1::RunRecord::default_instance();
  }
  const v1::RunRecord* Find(const std::string& run_id) const;

  // Adds a run, with an ID made up if it has none, or else merges `record` into the queued one.
  const v1::RunRecord& Put(const v1::RunRecord& record);
  // Merges `end` into the active run's record.
  const v1::RunRecord& End(const v1::RunRecord& end);
  // Leaves `limit` named runs and as many unnamed, beside the queued ones.
  void Prune(size_t limit);
  void Clear();

  // Whether it has changed since the last call.
  bool TakeChanged() { return std::exchange(changed_, false); }
  // Adds the rows that have changed.
  void Save(const std::string& tree_id, store::Batch& batch);
  void Restore(std::vector<Run> oldest_first);

 private:
  void Erase(std::vector<Run>::iterator run);
  void FindLatest();

  std::vector<Run> runs_;
  std::vector<uint64_t> rows_to_delete_;
  size_t latest_ = SIZE_MAX;
  bool changed_ = false;
  bool grown_ = false;  // Since the last Prune.
};

}  // namespace grove::fleet
