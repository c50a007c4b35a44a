// How a station becomes a stored row, and comes back from one.

#include <array>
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
                                      "its node could not be restored"};
  }
  return execution.in<phase::Stopping>();
}

}  // namespace

bool Station::HasRow() const {
  return mission_ != nullptr || !reconciler_.executions().empty() || !former_labels().empty() ||
         claims_.HasAnyToStore();
}

Sources Station::SourcesInRow() const {
  Sources sources = extras_->earlier_sources;
  if (mission_ != nullptr) sources.push_back(mission_->definition().source);
  if (replacement() != nullptr) sources.push_back(replacement()->definition.source);
  return sources;
}

void Station::FillRow(RowWriter& values, stored::Station& row) const {
  if (mission_ != nullptr) mission_->Save(values, *row.mutable_mission());
  row.set_loaded_after(journal_.trail().loaded_after());
  (mission_ != nullptr ? row.mutable_mission()->mutable_labels() : row.mutable_labels())
      ->Assign(labels_.begin(), labels_.end());
  for (const FormerLabels& former : former_labels()) {
    stored::Station::FormerLabels& out = *row.add_former_labels();
    out.mutable_labels()->Assign(former.labels.begin(), former.labels.end());
    out.set_last_pause(former.last_pause);
  }
  const engine::Program* program = mission_ != nullptr ? &mission_->program() : nullptr;
  for (const Execution& execution : reconciler_.executions()) {
    SaveExecution(execution, program, values, *row.add_executions());
  }
  claims_.Save(program, row);
  for (const Order& order : queue()) SaveOrder(order, values, *row.add_queue());
  if (replacement() != nullptr) SaveReplacement(*replacement(), values, *row.mutable_replacement());
  for (const auto& source : extras_->earlier_sources) row.add_earlier_sources(source->digest);
}

std::optional<stored::Station> Station::PreviewRow() const {
  if (!HasRow()) return std::nullopt;
  RowWriter values(commons_.large_values, nullptr);
  stored::Station row;
  FillRow(values, row);
  return row;
}

void Station::Save(store::Batch& batch) {
  if (const Sources sources = SourcesInRow(); !std::ranges::equal(sources, stored_sources_)) {
    commons_.source_rows.Switch({stored_sources_.begin(), stored_sources_.end()}, sources, batch);
    stored_sources_.assign(sources.begin(), sources.end());
  }
  journal_.runs().Save(id(), batch);
  journal_.trail().Save(batch);
  RowWriter values(commons_.large_values, &batch);
  store::Change change{store::Table::kTrees, id()};
  if (HasRow()) {
    alignas(std::max_align_t) std::array<char, 8192> block;
    google::protobuf::Arena arena(block.data(), block.size());
    auto& row = *stored::Station::default_instance().New(&arena);
    FillRow(values, row);
    change.value = row.SerializeAsString();
  }
  batch.push_back(std::move(change));
  if (values.references().empty() && extras_->stored_values.empty()) return;
  commons_.large_values.Switch(extras_->stored_values, values.references(), batch);
  extras_.Edit().stored_values = values.references();
}

absl::Status Station::Edit::Restore(const stored::Station& row, const RestoredSources& sources,
                                    std::vector<RunLog::Run> runs) {
  Commons& commons = station_.commons_;
  RowReader values(commons.large_values);
  const auto& labels = row.has_mission() ? row.mission().labels() : row.labels();
  station_.labels_.assign(labels.begin(), labels.end());
  for (const stored::Station::FormerLabels& kept : row.former_labels()) {
    commons.pauses.NoteRestored(station_.extras_.Edit().former_labels.emplace_back(
        FormerLabels{{kept.labels().begin(), kept.labels().end()}, kept.last_pause()}));
    commons.relabelled.insert(&station_);
  }
  station_.journal_.trail().set_loaded_after(row.loaded_after());
  station_.journal_.runs().Restore(std::move(runs));

  const auto find_source =
      [&](const std::string& digest) -> absl::StatusOr<std::shared_ptr<const Source>> {
    const auto found = sources.find(digest);
    if (found == sources.end()) return absl::DataLossError("its XML is missing");
    commons.source_rows.NoteRestored(*found->second);
    commons.revisions.Note(found->second);
    return station_.stored_sources_.emplace_back(found->second);
  };
  for (const std::string& digest : row.earlier_sources()) {
    GROVE_ASSIGN_OR_RETURN(auto source, find_source(digest));
    station_.extras_.Edit().earlier_sources.push_back(std::move(source));
  }
  absl::Status fits;
  if (row.has_mission()) {
    GROVE_ASSIGN_OR_RETURN(auto source, find_source(row.mission().source()));
    station_.mission_ = std::make_unique<Mission>(
        commons, station_.journal_, station_.reconciler_, station_.claims_,
        RestoreDefinition(row.mission(), std::move(source)));
    fits = mission().Restore(row.mission(), values, GraceOf(row));
    for (const stored::Order& order : row.queue())
      station_.extras_.Edit().queue.push_back(RestoreOrder(order, values));
    if (row.has_replacement()) {
      GROVE_ASSIGN_OR_RETURN(auto next, find_source(row.replacement().source()));
      station_.ExchangeReplacement(std::make_unique<Replacement>(
          RestoreReplacement(row.replacement(), values, std::move(next))));
    }
  }

  const engine::Program* program = row.has_mission() && fits.ok() ? &mission().program() : nullptr;
  Reconciler::Executions executions;
  for (const stored::Execution& kept : row.executions()) {
    Execution execution = RestoreExecution(kept, program, values, commons.executors);
    // Its node is also gone if a built-in has taken the place of its leaf.
    const bool has_lost_node =
        program == nullptr || (kept.has_node() && execution.awaited_node() == kNoNode);
    if (!has_lost_node || Disown(execution)) executions.push_back(std::move(execution));
  }
  station_.reconciler_ = Reconciler(std::move(executions));
  station_.TrackExecutors();
  station_.claims_.Restore(row, program);
  if (!values.references().empty()) station_.extras_.Edit().stored_values = values.references();
  commons.large_values.NoteRestored(values.references());
  station_.Relabel(station_.labels_);
  if (!fits.ok() && row.has_mission()) {
    mission().Fault(0, "its run could not be restored: " + std::string(fits.message()));
  }
  return values.status();
}

}  // namespace grove::fleet
