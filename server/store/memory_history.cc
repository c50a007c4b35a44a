#include "server/store/memory_history.h"

#include <map>
#include <mutex>

#include "absl/container/btree_map.h"
#include "absl/container/btree_set.h"
#include "server/store/history_rows.h"

namespace grove::store {
namespace {

class MemoryRows final : public HistoryRows {
 public:
  absl::StatusOr<std::optional<std::string>> Get(HistoryPosition position) override {
    const auto found = rows_.find(position);
    return found == rows_.end() ? std::nullopt : std::optional(found->second);
  }

  absl::StatusOr<HistoryPosition> Seek(const std::string& tag, HistoryPosition from,
                                       Direction direction) override {
    const auto tagged = tags_.find(tag);
    if (tagged == tags_.end()) return 0;
    const absl::btree_set<HistoryPosition>& positions = tagged->second;
    if (direction == Direction::kUp) {
      const auto next = positions.lower_bound(from);
      return next == positions.end() ? 0 : *next;
    }
    const auto next = positions.upper_bound(from);
    return next == positions.begin() ? 0 : *std::prev(next);
  }

  absl::Status Put(HistoryPosition position, const std::string* row, int64_t /*unix_ns*/) override {
    if (row != nullptr) {
      rows_[position] = *row;
    } else {
      rows_.erase(position);
    }
    return SetTag("", position, row != nullptr);
  }

  absl::Status SetTag(const std::string& tag, HistoryPosition position, bool present) override {
    const auto tagged = tags_.try_emplace(tag).first;
    if (present) {
      tagged->second.insert(position);
    } else {
      tagged->second.erase(position);
    }
    if (tagged->second.empty()) tags_.erase(tagged);
    return absl::OkStatus();
  }

 private:
  absl::btree_map<HistoryPosition, std::string> rows_;
  std::map<std::string, absl::btree_set<HistoryPosition>> tags_;
};

class MemoryHistory final : public Store {
 public:
  absl::Status Scan(Table /*table*/, Visitor /*visit*/) override { return absl::OkStatus(); }

  absl::Status Commit(const Batch& batch) override {
    const std::lock_guard lock(mutex_);
    return WriteHistory(rows_, batch);
  }

  absl::StatusOr<std::unique_ptr<HistoryReader>> OpenHistory() override {
    return std::make_unique<Reader>(*this);
  }

 private:
  class Reader final : public HistoryReader {
   public:
    explicit Reader(MemoryHistory& history) : history_(history) {}

    absl::StatusOr<HistoryPage> Read(const HistoryQuery& query) override {
      const std::lock_guard lock(history_.mutex_);
      return ReadHistory(history_.rows_, query);
    }

   private:
    MemoryHistory& history_;
  };

  std::mutex mutex_;
  MemoryRows rows_;
};

}  // namespace

std::unique_ptr<Store> NewMemoryHistory() { return std::make_unique<MemoryHistory>(); }

}  // namespace grove::store
