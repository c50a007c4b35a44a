#pragma once

#include <fmt/format.h>

#include <string>

#include "server/fleet/base/text.h"
#include "server/store/store.h"

namespace grove::fleet {

// Calls `visit(key, row)` for each row of a table. Any error becomes a DataLoss that names the row.
template <typename Row, typename Visitor>
absl::Status ScanRows(store::Store& store, store::Table table, const Visitor& visit) {
  Row row;
  return store.Scan(table, [&](std::string_view key, std::string_view value) {
    absl::Status status = row.ParseFromArray(value.data(), static_cast<int>(value.size()))
                              ? visit(std::string(key), row)
                              : absl::DataLossError("it does not parse");
    if (status.ok()) return status;
    return absl::DataLossError(
        fmt::format("row {}: {}", Quote(key), std::string(status.message())));
  });
}

}  // namespace grove::fleet
