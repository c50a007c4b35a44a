#pragma once

#include <optional>
#include <string>

#include "server/store/database.h"
#include "server/store/history_rows.h"

namespace grove::store {

// The history's index. In a large one each tag ends on a page of its own, which every commit would
// write again. So a tag's positions gather in the small table `recent_tags`, and move together to
// `history_tags` when the tag's turn comes.
class SqliteTags {
 public:
  explicit SqliteTags(Database& database) : database_(database) {}
  absl::Status Prepare();

  absl::Status Add(const std::string& tag, HistoryPosition position);
  absl::Status Remove(const std::string& tag, HistoryPosition position);
  absl::StatusOr<HistoryPosition> Seek(const std::string& tag, HistoryPosition from,
                                       HistoryRows::Direction direction);

 private:
  absl::Status MoveSome();

  Database& database_;
  Database::Statement add_, remove_recent_, remove_, up_, down_, turn_ends_, copy_, drop_;
  // About how many rows `recent_tags` has. It is counted afresh for each round.
  std::optional<int64_t> recent_;
  std::string last_moved_;
};

}  // namespace grove::store
