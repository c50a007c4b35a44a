#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "server/store/store.h"
#include "server/store/stored.pb.h"

// What a store does for the history. It is written by Store::Commit, with the state that it
// describes, and read through Store::OpenHistory.
namespace grove::store {

using HistoryPosition = uint64_t;

// Appends an entry. A run's replaces that tree's last entry with its ID, if that has not ended, and
// with the same `run_number` takes its position, time and labels.
inline Change ChangeOf(const stored::HistoryEntry& entry) {
  return {Table::kHistory, "", entry.SerializeAsString()};
}
inline Change ChangeOf(const stored::HistoryUpkeep& upkeep) {
  return {Table::kHistory, "upkeep", upkeep.SerializeAsString()};
}

inline bool HasEnded(const v1::RunRecord& run) {
  return run.state() != v1::RunRecord::ACTIVE && run.state() != v1::RunRecord::QUEUED;
}

inline int64_t UnixNanoseconds(const google::protobuf::Timestamp& time) {
  constexpr int64_t kMostSeconds = 9'000'000'000;
  return std::clamp(time.seconds(), -kMostSeconds, kMostSeconds) * 1'000'000'000 + time.nanos();
}

inline int64_t GivenAt(const v1::RunRecord& run) {
  return UnixNanoseconds(run.has_queue_time() ? run.queue_time() : run.start_time());
}

// What is empty or zero leaves nothing out.
struct HistoryQuery {
  enum class Kind {
    kEvents,  // Oldest first, without steps.
    kEventsAndSteps,
    kLatestEvents,  // Newest first, without steps.
    kRuns,          // Newest first.
  };

  bool newest_first() const { return kind == Kind::kLatestEvents || kind == Kind::kRuns; }

  Kind kind = Kind::kEvents;
  HistoryPosition after = 0;
  HistoryPosition through = INT64_MAX;
  std::string tree_id;
  std::vector<std::string> labels;  // Sorted.
  std::string run_id;
  std::optional<int64_t> since_ns;
  // Events end at the first that is this late. Newest first, a page begins with what was appended
  // before it.
  std::optional<int64_t> until_ns;
  v1::RunRecord::State state = v1::RunRecord::STATE_UNSPECIFIED;
  std::string revision;
  size_t limit = 0;  // With 0, the page only describes the history.
};

// Its size and the work to make it are bounded, so it may be short or empty and still have `more`.
struct HistoryPage {
  std::vector<stored::HistoryEntry> entries;
  bool more = false;
  // The `after` that goes on from this page or, if it is newest first, the `through`.
  HistoryPosition next = 0;
  stored::HistoryState state;
  std::optional<int64_t> oldest_ns;  // With a `limit` of 0: of the entry that is pruned next.
};

// Sees whole commits only, and holds none up. One thread at a time may use it. It must not outlive
// its store.
class HistoryReader {
 public:
  virtual ~HistoryReader() = default;
  virtual absl::StatusOr<HistoryPage> Read(const HistoryQuery& query) = 0;
};

}  // namespace grove::store
