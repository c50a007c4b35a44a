#include "server/fleet/station/run_log.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

namespace grove::fleet {

const v1::RunRecord* RunLog::Find(const std::string& run_id) const {
  const auto found = std::find_if(runs_.rbegin(), runs_.rend(),
                                  [&](const Run& run) { return run.record.run_id() == run_id; });
  return found == runs_.rend() ? nullptr : &found->record;
}

void RunLog::Begin(const std::string& run_id, const google::protobuf::Timestamp& time,
                   size_t limit) {
  Run run{.number = runs_.empty() ? 1 : runs_.back().number + 1, .unsaved = true};
  run.record.set_run_id(run_id.empty() ? fmt::format("#{}", run.number) : run_id);
  run.record.set_state(v1::RunRecord::ACTIVE);
  *run.record.mutable_start_time() = time;

  const auto alike = [&](const Run& old) {
    return IsUnnamed(old.record.run_id()) == run_id.empty();
  };
  for (size_t count = std::ranges::count_if(runs_, alike); count >= limit && count > 0; --count) {
    const auto oldest = std::ranges::find_if(runs_, alike);
    if (oldest->has_row) rows_to_delete_.push_back(oldest->number);
    runs_.erase(oldest);
  }
  runs_.push_back(std::move(run));
  active_ = true;
  changed_ = true;
}

const v1::RunRecord& RunLog::End(const v1::RunRecord& end,
                                 const google::protobuf::Timestamp& time) {
  Run& run = runs_.back();
  run.unsaved = true;
  run.record.MergeFrom(end);
  *run.record.mutable_end_time() = time;
  active_ = false;
  changed_ = true;
  return run.record;
}

void RunLog::Clear() {
  for (const Run& run : std::exchange(runs_, {})) {
    if (run.has_row) rows_to_delete_.push_back(run.number);
  }
  active_ = false;
  changed_ = true;
}

void RunLog::Save(const std::string& tree_id, store::Batch& batch) {
  const auto key = [&](uint64_t number) { return fmt::format("{}\n{:020}", tree_id, number); };
  for (const uint64_t number : std::exchange(rows_to_delete_, {})) {
    batch.push_back({store::Table::kRuns, key(number), std::nullopt});
  }
  for (Run& run : runs_) {
    if (!std::exchange(run.unsaved, false)) continue;
    run.has_row = true;
    batch.push_back({store::Table::kRuns, key(run.number), run.record.SerializeAsString()});
  }
}

void RunLog::Restore(std::vector<Run> oldest_first) {
  runs_ = std::move(oldest_first);
  active_ = latest().state() == v1::RunRecord::ACTIVE;
}

}  // namespace grove::fleet
