#pragma once

#include <atomic>
#include <optional>
#include <string>
#include <vector>

#include "server/store/history.h"
#include "server/store/postgres/connection.h"

// A fleet's rows, as the procedures of fleets.sql take and give them.
namespace grove::store::postgres {

// What a fleet's store and its readers expect of the database.
struct Expectation {
  std::string fleet;
  std::atomic<uint64_t> commits = 0;

  // The first four of every procedure. Without an epoch, any will do.
  Arguments BeginArguments(std::optional<uint64_t> epoch) const;
};

// The row behind its checksum.
std::string Seal(std::string_view key, std::string_view row);
// DataLoss if it fails its checksum.
absl::StatusOr<std::string_view> Unseal(const Dialer& source, std::string_view table,
                                        std::string_view key, std::string_view sealed);

// The arguments of grove.write. Values are sealed, or else null to delete. Each row may come once.
class Writes {
 public:
  void PutState(Table table, std::string_view key, Nullable value);
  // For a position that is known to be free.
  void AddEntry(HistoryPosition position, int64_t unix_ns, std::string_view value);
  void PutEntry(HistoryPosition position, int64_t unix_ns, Nullable value);
  // The tag must be absent, or be removed too, which happens first.
  void AddTag(std::string_view tag, HistoryPosition position);
  void RemoveTag(std::string_view tag, HistoryPosition position);

  size_t bytes() const;
  void AppendTo(Arguments& arguments) const;

 private:
  using Of = Array::Of;
  std::vector<const Array*> arrays() const;

  Array kinds_{Of::kNumbers}, keys_{Of::kBytes}, values_{Of::kBytes};
  Array new_places_{Of::kNumbers}, new_times_{Of::kNumbers}, new_values_{Of::kBytes};
  Array old_places_{Of::kNumbers}, old_times_{Of::kNumbers}, old_values_{Of::kBytes};
  Array gone_tags_{Of::kBytes}, gone_tag_places_{Of::kNumbers};
  Array new_tags_{Of::kBytes}, new_tag_places_{Of::kNumbers};
};

// For grove.search.
struct Search {
  std::vector<std::string> tags;
  HistoryPosition low = 1;
  HistoryPosition high = INT64_MAX;
  bool up = true;
  std::optional<int64_t> since_ns;
  std::optional<int64_t> until_ns;
  size_t most_entries = 0;

  void AppendTo(Arguments& arguments) const;
};

struct Found {
  explicit Found(Answer result);

  Answer answer;
  Nullable summary;  // The row at position 0.
  std::vector<HistoryPosition> positions;
  std::vector<Nullable> entries;
  std::optional<HistoryPosition> rest;  // Where to go on, if it stopped early.
};

}  // namespace grove::store::postgres
