#include <algorithm>

#include "server/status_macros.h"
#include "server/store/history_rows.h"

namespace grove::store {
namespace {

using stored::HistoryEntry;

// About what a B-tree takes for it.
uint64_t BytesOf(const HistoryEntry& entry, const std::vector<std::string>& tags) {
  constexpr uint64_t kPerRow = 24;
  uint64_t bytes = kPerRow + entry.ByteSizeLong();
  for (const std::string& tag : tags) bytes += kPerRow + tag.size();
  return bytes;
}

class HistoryWriter {
 public:
  HistoryWriter(HistoryRows& rows, stored::HistoryState state)
      : rows_(rows), state_(std::move(state)) {}

  absl::Status Apply(const Change& change) {
    if (HistoryEntry entry; change.key.empty() && entry.ParseFromString(*change.value)) {
      return entry.has_run() ? PutRun(entry) : Append(entry);
    }
    if (stored::HistoryUpkeep upkeep;
        !change.key.empty() && upkeep.ParseFromString(*change.value)) {
      if (state_.reserved() == 0) state_.set_whole_after(upkeep.reserve_after());
      state_.set_reserved(std::max(state_.reserved(), upkeep.reserve_through()));
      return Prune(upkeep);
    }
    return absl::InternalError("a change to the history does not parse");
  }

  absl::Status Finish() {
    const std::string row = state_.SerializeAsString();
    return rows_.Put(0, &row, 0);
  }

 private:
  // A damaged entry counts as missing, so that it cannot keep the state from being stored.
  absl::StatusOr<std::optional<HistoryEntry>> SoundEntryAt(HistoryPosition position) {
    auto entry = EntryAt(rows_, position);
    if (absl::IsDataLoss(entry.status())) return std::optional<HistoryEntry>();
    return entry;
  }

  // Either may be null.
  absl::Status Replace(HistoryPosition position, const HistoryEntry* old, const HistoryEntry* now) {
    const std::vector<std::string> old_tags = old ? TagsOf(*old) : std::vector<std::string>();
    const std::vector<std::string> tags = now ? TagsOf(*now) : std::vector<std::string>();
    for (const std::string& tag : old_tags) {
      if (std::ranges::count(tags, tag) > 0) continue;
      GROVE_RETURN_IF_ERROR(rows_.SetTag(tag, position, false));
    }
    for (const std::string& tag : tags) {
      if (std::ranges::count(old_tags, tag) > 0) continue;
      GROVE_RETURN_IF_ERROR(rows_.SetTag(tag, position, true));
    }
    state_.set_bytes(state_.bytes() + (now ? BytesOf(*now, tags) : 0) -
                     (old ? std::min(state_.bytes(), BytesOf(*old, old_tags)) : 0));
    if (now == nullptr) return rows_.Put(position, nullptr, 0);
    const std::string row = now->SerializeAsString();
    return rows_.Put(position, &row, now->unix_ns());
  }

  // Does nothing if the batch has been applied before.
  absl::Status Append(const HistoryEntry& entry) {
    if (entry.position() <= state_.pruned()) return absl::OkStatus();
    GROVE_ASSIGN_OR_RETURN(const auto old, SoundEntryAt(entry.position()));
    return old ? absl::OkStatus() : Replace(entry.position(), nullptr, &entry);
  }

  absl::Status PutRun(HistoryEntry& entry) {
    entry.set_changed(entry.position());
    GROVE_ASSIGN_OR_RETURN(const HistoryPosition last,
                           rows_.Seek(RunTag(entry), INT64_MAX, HistoryRows::Direction::kDown));
    if (last == 0) return Append(entry);
    GROVE_ASSIGN_OR_RETURN(const auto old, SoundEntryAt(last));
    if (old && old->changed() >= entry.changed()) return absl::OkStatus();
    if (!old || HasEnded(old->run())) return Append(entry);
    // Pruning does not come back for one that it has passed by.
    if (last <= state_.pruned() || old->run_number() != entry.run_number()) {
      GROVE_RETURN_IF_ERROR(Replace(last, &*old, nullptr));
      return Append(entry);
    }
    entry.set_position(last);
    entry.set_unix_ns(old->unix_ns());
    *entry.mutable_labels() = old->labels();
    return Replace(last, &*old, &entry);
  }

  absl::Status Prune(const stored::HistoryUpkeep& upkeep) {
    for (uint32_t step = 0; step < upkeep.steps(); ++step) {
      GROVE_ASSIGN_OR_RETURN(const HistoryPosition oldest,
                             rows_.Seek("", state_.pruned() + 1, HistoryRows::Direction::kUp));
      if (oldest == 0 || oldest > upkeep.prune_through()) break;
      GROVE_ASSIGN_OR_RETURN(const auto entry, SoundEntryAt(oldest));
      if (entry && entry->unix_ns() >= upkeep.prune_before_ns() &&
          state_.bytes() <= upkeep.max_bytes()) {
        break;
      }
      state_.set_pruned(oldest);
      if (entry && entry->has_run() && !HasEnded(entry->run())) continue;
      if (!entry || entry->has_event()) {
        state_.set_whole_after(std::max(state_.whole_after(), oldest));
      }
      GROVE_RETURN_IF_ERROR(Replace(oldest, entry ? &*entry : nullptr, nullptr));
    }
    return absl::OkStatus();
  }

  HistoryRows& rows_;
  stored::HistoryState state_;
};

}  // namespace

absl::Status WriteHistory(HistoryRows& rows, const Batch& batch) {
  if (std::ranges::count(batch, Table::kHistory, &Change::table) == 0) return absl::OkStatus();
  GROVE_ASSIGN_OR_RETURN(stored::HistoryState state, StateOf(rows));
  HistoryWriter writer(rows, std::move(state));
  for (const Change& change : batch) {
    if (change.table == Table::kHistory) GROVE_RETURN_IF_ERROR(writer.Apply(change));
  }
  return writer.Finish();
}

}  // namespace grove::store
