#include "server/fleet/station/run_log.h"

#include <fmt/format.h>

#include <algorithm>

namespace grove::fleet {

const v1::RunRecord* RunLog::Find(const std::string& run_id) const {
  const auto found = std::find_if(runs_.rbegin(), runs_.rend(),
                                  [&](const Run& run) { return run.record.run_id() == run_id; });
  return found == runs_.rend() ? nullptr : &found->record;
}

const v1::RunRecord& RunLog::Put(const v1::RunRecord& record) {
  Run run{.number = runs_.empty() ? 1 : runs_.back().number + 1, .unsaved = true};
  const auto queued = std::ranges::find_if(runs_, [&](const Run& old) {
    return old.record.state() == v1::RunRecord::QUEUED && old.record.run_id() == record.run_id();
  });
  if (queued != runs_.end()) {
    run.record = std::move(queued->record);
    Erase(queued);
  }
  run.record.MergeFrom(record);
  if (record.run_id().empty()) run.record.set_run_id(fmt::format("#{}", run.number));
  runs_.push_back(std::move(run));
  FindLatest();
  changed_ = grown_ = true;
  return runs_.back().record;
}

const v1::RunRecord& RunLog::End(const v1::RunRecord& end) {
  Run& run = runs_[latest_];
  run.record.MergeFrom(end);
  run.unsaved = changed_ = true;
  return run.record;
}

void RunLog::Prune(size_t limit) {
  if (!std::exchange(grown_, false) || runs_.size() <= limit) return;
  const uint64_t latest_number = latest_ < runs_.size() ? runs_[latest_].number : 0;
  for (const bool unnamed : {false, true}) {
    const auto counts = [&](const Run& run) {
      return IsUnnamed(run.record.run_id()) == unnamed &&
             run.record.state() != v1::RunRecord::QUEUED;
    };
    for (size_t count = std::ranges::count_if(runs_, counts); count > limit; --count) {
      // The last stays too, since the next number follows from it.
      const auto oldest = std::find_if(runs_.begin(), runs_.end() - 1, [&](const Run& run) {
        return counts(run) && run.number != latest_number;
      });
      if (oldest != runs_.end() - 1) Erase(oldest);
    }
  }
  FindLatest();
}

void RunLog::Erase(std::vector<Run>::iterator run) {
  if (run->has_row) rows_to_delete_.push_back(run->number);
  runs_.erase(run);
  changed_ = true;
}

void RunLog::FindLatest() {
  for (latest_ = runs_.size(); latest_-- > 0 && !runs_[latest_].record.has_start_time();) {
  }
}

void RunLog::Clear() {
  while (!runs_.empty()) Erase(runs_.end() - 1);
  FindLatest();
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
  FindLatest();
}

}  // namespace grove::fleet
