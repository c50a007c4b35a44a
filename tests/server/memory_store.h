#pragma once

#include <array>
#include <map>
#include <string>

#include "server/status_macros.h"
#include "server/store/store.h"

namespace grove::store {

class MemoryStore final : public Store {
 public:
  using Rows = std::map<std::string, std::string>;

  Rows& rows(Table table) { return tables_[static_cast<size_t>(table)]; }

  absl::Status Scan(Table table, Visitor visit) override {
    for (const auto& row : rows(table)) GROVE_RETURN_IF_ERROR(visit(row.first, row.second));
    return absl::OkStatus();
  }

  absl::Status Commit(const Batch& batch) override {
    if (full) return absl::UnavailableError("database or disk is full");
    ++commits;
    for (const Change& change : batch) {
      if (change.value) {
        rows(change.table)[change.key] = *change.value;
      } else {
        rows(change.table).erase(change.key);
      }
    }
    return absl::OkStatus();
  }

  bool full = false;
  int commits = 0;

 private:
  std::array<Rows, static_cast<size_t>(Table::kResources) + 1> tables_;
};

}  // namespace grove::store
