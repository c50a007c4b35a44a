// How a station becomes a stored row, and comes back from one.

#include <utility>

#include "server/fleet/station/execution_rows.h"
#include "server/fleet/station/station.h"
#include "server/status_macros.h"

namespace grove::fleet {
namespace {

Duration GraceOf(const stored::Station& row) {
  int64_t longest_lease = 0;
  for (const stored::Execution& execution : row.executions()) {
    longest_lease = std::max(longest_lease, execution.lease_ns());
  }
  return longest_lease == 0 ? kDefaultLease : Duration(longest_lease);
}

// Makes an execution independent of a tree that cannot take it up. False if nothing is then left.
bool Disown(Execution& execution) {
  if (execution.cleans_up()) return true;
  execution.role = role::Abandoned{};
  if (execution.in<phase::Started>()) {
    execution.phase = phase::Stopping{*execution.placement(), StopCause::kTreeMovedOn,
                                      "its tree could not be restored"};
  }
  return execution.in<phase::Stopping>();
}

}  // namespace

bool Station::HasRow() const {
  return mission_ != nullptr || !reconciler_.executions().empty() || !former_labels_.empty();
}

void Station::FillRow(RowWriter& values, stored::Station& row) const {
  if (mission_ != nullptr) mission_->Save(values, *row.mutable_mission());
  (mission_ != nullptr ? row.mutable_mission()->mutable_labels() : row.mutable_labels())
      ->Assign(labels_.begin(), labels_.end());
  for (const FormerLabels& former : former_labels_) {
    stored::Station::FormerLabels& out = *row.add_former_labels();
    out.mutable_labels()->Assign(former.labels.begin(), former.labels.end());
    out.set_last_pause(former.last_pause);
  }
  for (const Execution& execution : reconciler_.executions()) {
    SaveExecution(execution, mission_ != nullptr ? &mission_->program() : nullptr, values,
                  *row.add_executions());
  }
}

std::optional<stored::Station> Station::PreviewRow() const {
  if (!HasRow()) return std::nullopt;
  RowWriter values(commons_.large_values, nullptr);
  stored::Station row;
  FillRow(values, row);
  return row;
}

void Station::Save(store::Batch& batch) {
  std::shared_ptr<const Source> source = mission_ ? mission_->definition().source : nullptr;
  if (source != stored_source_) {
    commons_.source_rows.Switch(stored_source_.get(), source.get(), batch);
    stored_source_ = std::move(source);
  }
  journal_.runs().Save(id(), batch);
  RowWriter values(commons_.large_values, &batch);
  store::Change change{store::Table::kTrees, id()};
  if (HasRow()) {
    google::protobuf::Arena arena;
    auto& row = *google::protobuf::Arena::CreateMessage<stored::Station>(&arena);
    FillRow(values, row);
    change.value = row.SerializeAsString();
  }
  batch.push_back(std::move(change));
  commons_.large_values.Switch(stored_values_, values.references(), batch);
  stored_values_ = values.references();
}

absl::Status Station::Edit::Restore(const stored::Station& row,
                                    std::shared_ptr<const Source> source,
                                    std::vector<RunLog::Run> runs) {
  Commons& commons = station_.commons_;
  RowReader values(commons.large_values);
  const auto& labels = row.has_mission() ? row.mission().labels() : row.labels();
  station_.labels_.assign(labels.begin(), labels.end());
  for (const stored::Station::FormerLabels& kept : row.former_labels()) {
    commons.pauses.NoteRestored(station_.former_labels_.emplace_back(
        FormerLabels{{kept.labels().begin(), kept.labels().end()}, kept.last_pause()}));
    commons.relabelled.insert(&station_);
  }
  station_.journal_.runs().Restore(std::move(runs));

  absl::Status fits;
  if (source != nullptr) {
    const stored::Mission& kept = row.mission();
    commons.source_rows.NoteRestored(*source);
    station_.stored_source_ = source;
    station_.mission_ = std::make_unique<Mission>(
        commons, station_.journal_, station_.reconciler_,
        Definition{std::move(source), kept.fingerprint(), kept.replaced(),
                   Duration(kept.tick_timeout_ns()), Duration(kept.answer_timeout_ns())});
    fits = mission().Restore(kept, values, GraceOf(row));
  }

  const engine::Program* program = row.has_mission() && fits.ok() ? &mission().program() : nullptr;
  Reconciler::Executions executions;
  for (const stored::Execution& kept : row.executions()) {
    const Execution& execution =
        executions.emplace_back(RestoreExecution(kept, program, values, commons.executors));
    if (kept.has_node() && execution.awaited_node() == kNoNode && fits.ok()) {
      fits = absl::DataLossError("one of its actions has no node");
    }
  }
  if (!fits.ok()) std::erase_if(executions, [](Execution& each) { return !Disown(each); });
  station_.reconciler_ = Reconciler(std::move(executions));
  station_.TrackExecutors();
  station_.stored_values_ = values.references();
  commons.large_values.NoteRestored(station_.stored_values_);
  station_.Relabel(station_.labels_);
  if (!fits.ok() && row.has_mission()) {
    mission().Fault(0, "its run could not be restored: " + std::string(fits.message()));
  }
  return values.status();
}

}  // namespace grove::fleet
