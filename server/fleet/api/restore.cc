#include "server/fleet/api/restore.h"

#include <deque>

#include "absl/strings/numbers.h"
#include "server/fleet/durable/scan.h"
#include "server/fleet/values/row_values.h"
#include "server/status_macros.h"

namespace grove::fleet::api {
namespace {

using store::Table;
using RunsByTree = absl::flat_hash_map<std::string, std::vector<RunLog::Run>>;

// A wait that has outlasted more restarts than this loses the downtime of the earlier ones.
constexpr size_t kErasKept = 8;

absl::Status RestoreClock(Context& context, store::Store& store, Duration unix_time) {
  GROVE_RETURN_IF_ERROR(ScanRows<stored::Clock>(
      store, Table::kClock, [&](const std::string& /*key*/, const stored::Clock& row) {
        context.now = context.started = TimeOfStored(row.now_at());
        if (row.unix_ns() == 0) return absl::OkStatus();
        context.downtime = std::max(Duration::zero(), unix_time - Duration(row.unix_ns()));
        for (const stored::Clock::Era& era : row.eras()) {
          context.eras.push_back({TimeOfStored(era.end_at()), Duration(era.wall_offset_ns())});
        }
        if (context.eras.size() >= kErasKept) context.eras.erase(context.eras.begin());
        context.eras.push_back({context.now, Duration(row.unix_ns() - row.now_at())});
        return absl::OkStatus();
      }));
  context.wall_offset = unix_time - context.now.time_since_epoch();
  return absl::OkStatus();
}

absl::Status ReadRuns(store::Store& store, RunsByTree& runs) {
  return ScanRows<v1::RunRecord>(store, Table::kRuns,
                                 [&](const std::string& key, const v1::RunRecord& record) {
                                   const size_t newline = key.find('\n');
                                   uint64_t number = 0;
                                   if (!absl::SimpleAtoi(key.substr(newline + 1), &number)) {
                                     return absl::DataLossError("it has no number");
                                   }
                                   runs[key.substr(0, newline)].push_back(
                                       {.number = number, .record = record, .has_row = true});
                                   return absl::OkStatus();
                                 });
}

}  // namespace

absl::Status Restore(State& state, store::Store& store, Duration unix_time) {
  GROVE_RETURN_IF_ERROR(RestoreClock(state.context, store, unix_time));
  GROVE_RETURN_IF_ERROR(state.commons.chronicle.Restore(store));
  state.commons.archive.BeginUpkeep();
  RestoredSources sources;
  GROVE_RETURN_IF_ERROR(ScanRows<stored::Source>(
      store, Table::kSources, [&](const std::string& digest, const stored::Source& row) {
        sources[digest] = state.sources.Restore(digest, row);
        return absl::OkStatus();
      }));
  RunsByTree runs;
  GROVE_RETURN_IF_ERROR(ReadRuns(store, runs));
  GROVE_RETURN_IF_ERROR(state.commons.pauses.Restore(store));
  GROVE_RETURN_IF_ERROR(state.commons.resources.BeginRestore(store));
  GROVE_RETURN_IF_ERROR(state.commons.large_values.BeginRestore(store));
  // No tree moves on until all are back, or it could claim what a later row holds.
  std::deque<Station::Edit> edits;
  GROVE_RETURN_IF_ERROR(ScanRows<stored::Station>(
      store, Table::kTrees, [&](const std::string& id, const stored::Station& row) {
        std::vector<RunLog::Run> own_runs;
        if (row.has_mission() && runs.contains(id)) own_runs = std::move(runs.extract(id).mapped());
        return edits.emplace_back(state.stations.FindOrAdd(id))
            .Restore(row, sources, std::move(own_runs));
      }));
  edits.clear();
  state.commons.large_values.EndRestore();
  state.commons.resources.EndRestore();
  if (runs.empty()) return absl::OkStatus();
  return absl::DataLossError("there are runs of " + Quote(runs.begin()->first) + ", and no tree");
}

}  // namespace grove::fleet::api
