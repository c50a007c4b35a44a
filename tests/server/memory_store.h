#pragma once

#include <array>
#include <map>
#include <string>

#include "server/status_macros.h"
#include "server/store/history.h"
#include "server/store/memory_history.h"

namespace grove::store {

class MemoryStore final : public Store {
 public:
  using Rows = std::map<std::string, std::string>;

  Rows& rows(Table table) { return tables_[static_cast<size_t>(table)]; }
  // All but the history.
  void CopyRows(const MemoryStore& other) { tables_ = other.tables_; }

  absl::Status Scan(Table table, Visitor visit) override {
    for (const auto& row : rows(table)) GROVE_RETURN_IF_ERROR(visit(row.first, row.second));
    return absl::OkStatus();
  }

  absl::Status Commit(const Batch& batch) override {
    if (full) return absl::UnavailableError("database or disk is full");
    ++commits;
    for (const Change& change : batch) {
      if (change.table == Table::kHistory) continue;
      if (change.value) {
        rows(change.table)[change.key] = *change.value;
      } else {
        rows(change.table).erase(change.key);
      }
    }
    return history_->Commit(batch);
  }

  absl::StatusOr<std::unique_ptr<HistoryReader>> OpenHistory() override {
    return history_->OpenHistory();
  }

  bool full = false;
  int commits = 0;

 private:
  std::array<Rows, static_cast<size_t>(Table::kHistory)> tables_;
  std::unique_ptr<Store> history_ = NewMemoryHistory();
};

}  // namespace grove::store
