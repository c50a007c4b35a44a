#pragma once

#include <optional>
#include <string>
#include <vector>

#include "server/store/history.h"

// The history on top of ordered rows and an index of tags.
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
  // Deletes the row if `row` is null. `unix_ns` is the entry's, for a store that searches by it.
  virtual absl::Status Put(HistoryPosition position, const std::string* row, int64_t unix_ns) = 0;
  virtual absl::Status SetTag(const std::string& tag, HistoryPosition position, bool present) = 0;
};

// Applies the changes of `batch` that are for Table::kHistory.
absl::Status WriteHistory(HistoryRows& rows, const Batch& batch);
absl::StatusOr<HistoryPage> ReadHistory(HistoryRows& rows, const HistoryQuery& query);

// Fills a page from the entries that have the tags of the query, which come in the page's order.
class PageFiller {
 public:
  // The most positions that the search for one page should visit.
  static constexpr int kSeeks = 5000;

  PageFiller(const HistoryQuery& query, HistoryPage& page) : query_(query), page_(page) {}

  // False if the page has ended before this entry.
  bool Take(stored::HistoryEntry entry);
  // There is no other entry.
  void End();
  // The search must go on at `position`.
  void StopAt(HistoryPosition position);

 private:
  const HistoryQuery& query_;
  HistoryPage& page_;
  size_t bytes_ = 0;
};

// Where the last entry of that entry's run is found.
std::string RunTag(const stored::HistoryEntry& entry);

// What reading and writing share. The tags are part of the stored format.
std::vector<std::string> TagsOf(const stored::HistoryEntry& entry);
// Every entry that the query asks for has all of these.
std::vector<std::string> TagsOf(const HistoryQuery& query);
absl::StatusOr<std::optional<stored::HistoryEntry>> EntryAt(HistoryRows& rows,
                                                            HistoryPosition position);
absl::StatusOr<stored::HistoryState> StateOf(HistoryRows& rows);

}  // namespace grove::store
