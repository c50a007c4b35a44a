#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"

namespace grove::store {

class HistoryReader;

// What each table holds is described in stored.proto. PostgreSQL stores these numbers, so a new
// table goes just before kHistory.
enum class Table {
  kClock,
  kSources,
  kHolds,
  kTrees,
  kRuns,
  kValues,
  kResources,
  kRepeats,
  kHistory,  // Has no keys and is not scanned: see history.h.
};

struct Change {
  Table table = Table::kClock;
  std::string key;
  std::optional<std::string> value;  // Empty to delete the row.
};

// Applied in order. Applying a batch twice is the same as applying it once.
using Batch = std::vector<Change>;

// Ordered tables of opaque rows. One thread at a time may use it.
class Store {
 public:
  using Visitor = absl::FunctionRef<absl::Status(std::string_view key, std::string_view value)>;

  virtual ~Store() = default;

  // Visits every row in the byte order of the keys, stopping at the first error.
  virtual absl::Status Scan(Table table, Visitor visit) = 0;
  // Applies all of `batch` or none. After OK, it survives a power cut. After an error, the same
  // batch may be tried again.
  virtual absl::Status Commit(const Batch& batch) = 0;
  // Its reader may be used on another thread, while this one commits.
  virtual absl::StatusOr<std::unique_ptr<HistoryReader>> OpenHistory() = 0;
};

}  // namespace grove::store
