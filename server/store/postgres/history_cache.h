#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <utility>

#include "server/store/history_rows.h"
#include "server/store/postgres/rows.h"

namespace grove::store::postgres {

// Works out what a batch writes to the history, in few round trips: most often none. It remembers
// rows, so no one else may write to the history while it lives.
class HistoryCache final : private HistoryRows {
 public:
  // Calls a procedure, whose first four arguments it supplies before it calls `add_arguments`.
  using Caller = std::function<absl::StatusOr<Answer>(
      std::string_view procedure, absl::FunctionRef<void(Arguments&)> add_arguments)>;

  HistoryCache(Caller call, const Dialer& source) : call_(std::move(call)), source_(source) {}

  // It is of no more use if this fails, or if `writes` are not then committed.
  absl::Status Write(const Batch& batch, Writes& writes);

 private:
  using Mark = std::pair<std::string, HistoryPosition>;  // A tag at a position.

  struct Row {
    std::optional<std::string> sealed;
    bool is_stored = false;             // The database has a row there, maybe an older one.
    std::optional<int64_t> changed_ns;  // Its `unix_ns`, if this batch has changed it.
  };

  absl::StatusOr<std::optional<std::string>> Get(HistoryPosition position) override;
  // Only as WriteHistory uses it: up without a tag, and down with one.
  absl::StatusOr<HistoryPosition> Seek(const std::string& tag, HistoryPosition from,
                                       Direction direction) override;
  absl::Status Put(HistoryPosition position, const std::string* row, int64_t unix_ns) override;
  absl::Status SetTag(const std::string& tag, HistoryPosition position, bool present) override;

  absl::StatusOr<HistoryPosition> FirstFrom(HistoryPosition from);
  absl::StatusOr<HistoryPosition> LastWith(const std::string& tag, HistoryPosition from);
  bool Knows(HistoryPosition position) const;
  bool InWindow(HistoryPosition position) const;
  absl::Status LookAhead(const Batch& batch);
  absl::Status LookUp(const std::vector<HistoryPosition>& positions,
                      const std::vector<Mark>& limits);
  absl::Status WidenWindow();
  void Learn(HistoryPosition position, Nullable sealed);
  void Drain(Writes& writes);

  const Caller call_;
  const Dialer& source_;
  // WriteHistory goes on after DataLoss, which must not hide that of a call.
  absl::Status failure_;

  std::map<HistoryPosition, Row> rows_;
  HistoryPosition highest_ = INT64_MAX;  // The database has no row above it.
  // `rows_` has every row from the first through the last: those that are pruned next.
  HistoryPosition window_first_ = 1;
  HistoryPosition window_last_ = 0;
  size_t window_entries_ = 1;

  // These last for one batch.
  std::map<Mark, HistoryPosition> last_stored_;  // Of that tag, up to that position.
  std::map<Mark, bool> changed_tags_;
};

}  // namespace grove::store::postgres
