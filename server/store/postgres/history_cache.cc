#include "server/store/postgres/history_cache.h"

#include <algorithm>

#include "server/status_macros.h"

namespace grove::store::postgres {

absl::Status HistoryCache::Write(const Batch& batch, Writes& writes) {
  GROVE_RETURN_IF_ERROR(LookAhead(batch));
  GROVE_RETURN_IF_ERROR(WriteHistory(*this, batch));
  GROVE_RETURN_IF_ERROR(failure_);
  Drain(writes);
  return absl::OkStatus();
}

absl::StatusOr<std::optional<std::string>> HistoryCache::Get(HistoryPosition position) {
  if (!Knows(position)) GROVE_RETURN_IF_ERROR(LookUp({position}, {}));
  const auto found = rows_.find(position);
  if (found == rows_.end() || !found->second.sealed) return std::nullopt;
  GROVE_ASSIGN_OR_RETURN(
      const std::string_view row,
      Unseal(source_, "history", std::to_string(position), *found->second.sealed));
  return std::string(row);
}

absl::StatusOr<HistoryPosition> HistoryCache::Seek(const std::string& tag, HistoryPosition from,
                                                   Direction direction) {
  return direction == Direction::kUp ? FirstFrom(from) : LastWith(tag, from);
}

absl::Status HistoryCache::Put(HistoryPosition position, const std::string* row, int64_t unix_ns) {
  if (!Knows(position)) GROVE_RETURN_IF_ERROR(LookUp({position}, {}));
  Row& own = rows_[position];
  own.sealed = row ? std::optional(Seal(std::to_string(position), *row)) : std::nullopt;
  own.changed_ns = unix_ns;
  return absl::OkStatus();
}

absl::Status HistoryCache::SetTag(const std::string& tag, HistoryPosition position, bool present) {
  changed_tags_[{tag, position}] = present;
  return absl::OkStatus();
}

absl::StatusOr<HistoryPosition> HistoryCache::FirstFrom(HistoryPosition from) {
  if (!InWindow(from)) window_last_ = from - 1;
  window_first_ = from;
  while (true) {
    const auto row = std::find_if(rows_.lower_bound(from), rows_.end(),
                                  [](const auto& each) { return each.second.sealed.has_value(); });
    if (row != rows_.end() && InWindow(row->first)) return row->first;
    if (window_last_ >= highest_) return row == rows_.end() ? 0 : row->first;
    GROVE_RETURN_IF_ERROR(WidenWindow());
  }
}

absl::StatusOr<HistoryPosition> HistoryCache::LastWith(const std::string& tag,
                                                       HistoryPosition from) {
  HistoryPosition last = 0;
  for (Mark limit = {tag, from};; limit.second = last - 1) {
    if (!last_stored_.contains(limit)) GROVE_RETURN_IF_ERROR(LookUp({}, {limit}));
    last = last_stored_[limit];
    const auto changed = changed_tags_.find({tag, last});
    if (changed == changed_tags_.end() || changed->second) break;
  }
  const auto end = changed_tags_.upper_bound({tag, from});
  for (auto changed = changed_tags_.upper_bound({tag, last}); changed != end; ++changed) {
    if (changed->second) last = changed->first.second;
  }
  return last;
}

bool HistoryCache::InWindow(HistoryPosition position) const {
  return window_first_ <= position && position <= window_last_;
}

bool HistoryCache::Knows(HistoryPosition position) const {
  return position > highest_ || InWindow(position) || rows_.contains(position);
}

absl::Status HistoryCache::LookAhead(const Batch& batch) {
  std::vector<HistoryPosition> positions;
  std::vector<Mark> limits;
  stored::HistoryEntry entry;
  for (const Change& change : batch) {
    if (change.table != Table::kHistory || !change.key.empty()) continue;
    if (!entry.ParseFromString(*change.value)) continue;
    if (!Knows(entry.position())) positions.push_back(entry.position());
    if (entry.has_run()) limits.emplace_back(RunTag(entry), INT64_MAX);
  }
  if (!Knows(0)) positions.push_back(0);
  return positions.empty() && limits.empty() ? absl::OkStatus() : LookUp(positions, limits);
}

absl::Status HistoryCache::LookUp(const std::vector<HistoryPosition>& positions,
                                  const std::vector<Mark>& limits) {
  Array wanted(Array::Of::kNumbers), tags(Array::Of::kBytes), highs(Array::Of::kNumbers);
  for (const HistoryPosition position : positions) wanted.Add(position);
  for (const Mark& limit : limits) {
    tags.Add(limit.first);
    highs.Add(limit.second);
  }
  const auto answer = call_(
      "look_up", [&](Arguments& arguments) { arguments.List(wanted).List(tags).List(highs); });
  if (!answer.ok()) return failure_ = answer.status();
  highest_ = answer->Number(0);
  const std::vector<HistoryPosition> lasts = answer->Numbers(1);
  for (size_t i = 0; i < limits.size(); ++i) last_stored_[limits[i]] = lasts[i];
  const std::vector<HistoryPosition> found = answer->Numbers(2);
  const std::vector<Nullable> entries = answer->List(3);
  for (size_t i = 0; i < found.size(); ++i) Learn(found[i], entries[i]);
  return absl::OkStatus();
}

// It grows only once pruning has begun.
absl::Status HistoryCache::WidenWindow() {
  window_entries_ = std::min<size_t>(window_entries_ * 8, PageFiller::kSeeks);
  const Search search = {.low = window_last_ + 1, .most_entries = window_entries_};
  auto answer = call_("search", [&](Arguments& arguments) { search.AppendTo(arguments); });
  if (!answer.ok()) return failure_ = answer.status();
  const Found found(*std::move(answer));
  for (size_t i = 0; i < found.positions.size(); ++i) Learn(found.positions[i], found.entries[i]);
  window_last_ = found.rest ? *found.rest - 1 : highest_;
  return absl::OkStatus();
}

void HistoryCache::Learn(HistoryPosition position, Nullable sealed) {
  rows_.try_emplace(position, Row{std::optional<std::string>(sealed), sealed.has_value()});
}

void HistoryCache::Drain(Writes& writes) {
  for (const auto& [mark, present] : changed_tags_) {
    // A damaged row leaves its tags behind.
    if (rows_[mark.second].is_stored) writes.RemoveTag(mark.first, mark.second);
    if (present) writes.AddTag(mark.first, mark.second);
  }
  changed_tags_.clear();
  last_stored_.clear();
  for (auto each = rows_.begin(); each != rows_.end();) {
    const HistoryPosition position = each->first;
    Row& row = each->second;
    if (row.changed_ns && row.is_stored) {
      writes.PutEntry(position, *row.changed_ns, row.sealed);
    } else if (row.changed_ns && row.sealed) {
      writes.AddEntry(position, *row.changed_ns, *row.sealed);
      highest_ = std::max(highest_, position);
    }
    row.changed_ns.reset();
    row.is_stored = row.sealed.has_value();
    const bool stays = position == 0 || (row.sealed && InWindow(position));
    each = stays ? std::next(each) : rows_.erase(each);
  }
}

}  // namespace grove::store::postgres
