#pragma once

#include <string>
#include <utility>
#include <vector>

#include "grove/v1/state.pb.h"
#include "server/fleet/base/types.h"
#include "server/store/store.h"

namespace grove::fleet {

// One tree's latest runs. Named and unnamed runs are pruned apart, so that a controller that ticks
// without run IDs cannot push out the records that make another's retries safe.
class RunLog {
 public:
  struct Run {
    uint64_t number = 0;
    v1::RunRecord record;  // With no `tree_id`.
    bool unsaved = false;
    bool has_row = false;
  };

  static bool IsUnnamed(const std::string& run_id) { return run_id.starts_with('#'); }

  const std::vector<Run>& oldest_first() const { return runs_; }
  bool active() const { return active_; }
  // The active run, or else the last. Empty if there is none.
  const v1::RunRecord& latest() const {
    return runs_.empty() ? v1::RunRecord::default_instance() : runs_.back().record;
  }
  const v1::RunRecord* Find(const std::string& run_id) const;

  // Makes up an ID if `run_id` is empty. Requires that no run is active.
  void Begin(const std::string& run_id, const google::protobuf::Timestamp& time, size_t limit);
  // `end` is merged into the record.
  const v1::RunRecord& End(const v1::RunRecord& end, const google::protobuf::Timestamp& time);
  void Clear();

  // Whether it has changed since the last call.
  bool TakeChanged() { return std::exchange(changed_, false); }
  // Adds the rows that have changed.
  void Save(const std::string& tree_id, store::Batch& batch);
  void Restore(std::vector<Run> oldest_first);

 private:
  std::vector<Run> runs_;
  std::vector<uint64_t> rows_to_delete_;
  bool active_ = false;
  bool changed_ = false;
};

}  // namespace grove::fleet
