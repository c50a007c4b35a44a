#include "server/fleet/restore.h"

#include <fmt/core.h>

#include "absl/strings/numbers.h"
#include "server/fleet/convert.h"
#include "server/store/stored.pb.h"

namespace grove::fleet {
namespace {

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

absl::Status RestoreRun(Fleet& fleet, const std::string& key, const v1::RunRecord& record) {
  const size_t newline = key.find('\n');
  Station* station = fleet.stations.Find(key.substr(0, newline));
  uint64_t number = 0;
  if (station == nullptr || station->mission() == nullptr ||
      !absl::SimpleAtoi(key.substr(newline + 1), &number)) {
    return absl::DataLossError("it is the run of no tree");
  }
  station->runs().Restore(number, record);
  return absl::OkStatus();
}

}  // namespace

absl::Status RestoreFleet(Fleet& fleet, store::Store& store, SourceCache& sources,
                          Duration unix_time) {
  using store::Table;
  GROVE_RETURN_IF_ERROR(ScanRows<stored::Clock>(
      store, Table::kClock, [&](const std::string& /*key*/, const stored::Clock& row) {
        fleet.now = fleet.started = Time(Duration(row.now_at()));
        return absl::OkStatus();
      }));
  fleet.wall_offset = unix_time - fleet.now.time_since_epoch();

  absl::flat_hash_map<std::string, std::shared_ptr<const Source>> by_digest;
  GROVE_RETURN_IF_ERROR(ScanRows<stored::Source>(
      store, Table::kSources, [&](const std::string& digest, const stored::Source& row) {
        GROVE_ASSIGN_OR_RETURN(by_digest[digest],
                               sources.Compile({row.xml(),
                                                row.name(),
                                                row.main_tree(),
                                                {row.files().begin(), row.files().end()},
                                                row.strict()}));
        return absl::OkStatus();
      }));
  GROVE_RETURN_IF_ERROR(ScanRows<v1::Hold>(
      store, Table::kHolds,
      [&](const std::string& /*key*/, const v1::Hold& row) { return fleet.pauses.Restore(row); }));

  std::vector<Station*> stations;
  GROVE_RETURN_IF_ERROR(ScanRows<stored::Station>(
      store, Table::kTrees, [&](const std::string& id, const stored::Station& row) {
        const std::shared_ptr<const Source>& source = by_digest[row.mission().source()];
        if (row.has_mission() && source == nullptr)
          return absl::DataLossError("its XML is missing");
        return stations.emplace_back(&fleet.stations.FindOrAdd(fleet, id))->Restore(row, source);
      }));
  GROVE_RETURN_IF_ERROR(ScanRows<v1::RunRecord>(
      store, Table::kRuns, [&](const std::string& key, const v1::RunRecord& row) {
        return RestoreRun(fleet, key, row);
      }));

  for (Station* station : stations) {
    if (station->mission() != nullptr) station->ApplyPauses();
    station->Settle();
  }
  return absl::OkStatus();
}

}  // namespace grove::fleet
