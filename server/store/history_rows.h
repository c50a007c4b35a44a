#pragma once

#include <optional>
#include <string>
#include <vector>

#include "server/store/history.h"

// The history on top of ordered rows and an index of tags, for a database in this process.
namespace grove::store {

class HistoryRows {
 public:
  enum class Direction { kUp, kDown };

  virtual ~HistoryRows() = default;

  // DataLoss if the row is damaged.
  virtual absl::StatusOr<std::optional<std::string>> Get(HistoryPosition position) = 0;
  // The nearest position from `from` on that has `tag`, or any row if that is empty; or else 0.
  virtual absl::StatusOr<HistoryPosition> Seek(const std::string& tag, HistoryPosition from,
                                               Direction direction) = 0;
  // Deletes the row if `row` is null.
  virtual absl::Status Put(HistoryPosition position, const std::string* row) = 0;
  virtual absl::Status SetTag(const std::string& tag, HistoryPosition position, bool present) = 0;
};

// Applies the changes of `batch` that are for Table::kHistory.
absl::Status WriteHistory(HistoryRows& rows, const Batch& batch);
absl::StatusOr<HistoryPage> ReadHistory(HistoryRows& rows, const HistoryQuery& query);

// What those two share. The tags are part of the stored format.
std::vector<std::string> TagsOf(const stored::HistoryEntry& entry);
// Every entry that the query asks for has all of these.
std::vector<std::string> TagsOf(const HistoryQuery& query);
absl::StatusOr<std::optional<stored::HistoryEntry>> EntryAt(HistoryRows& rows,
                                                            HistoryPosition position);
absl::StatusOr<stored::HistoryState> StateOf(HistoryRows& rows);

}  // namespace grove::store
