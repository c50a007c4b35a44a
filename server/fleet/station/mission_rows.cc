// How a mission becomes part of a stored row, and comes back from one.

#include <fmt/format.h>

#include "server/fleet/base/text.h"
#include "server/fleet/station/mission.h"
#include "server/fleet/values/convert.h"
#include "server/fleet/values/row_values.h"
#include "server/status_macros.h"

namespace grove::fleet {
namespace {

void SaveProvenance(const std::string& key, const Provenance& provenance, RowWriter& values,
                    stored::Provenance& out) {
  out.set_key(key);
  out.set_written_at(ToStored(provenance.written));
  if (provenance.writer == nullptr) return out.set_seeded(provenance.seeded);
  out.set_writer(provenance.writer->name);
  out.set_fed(provenance.writer->feeder);
  out.set_token(provenance.writer->token);
  out.set_has_ttl(provenance.has_ttl());
  if (!provenance.on_expiry) return;
  out.set_on_expiry_row(values.Put(*provenance.on_expiry, [&] { return out.mutable_on_expiry(); }));
}

// Leaves out the values that have a ttl, and takes in the writes that are put off.
void SaveValues(const Mission& mission, engine::Snapshot& snapshot, RowWriter& values,
                stored::Mission& row) {
  const engine::Tree& tree = mission.tree();
  std::erase_if(snapshot.entries, [](const auto& entry) { return entry.scope.empty(); });
  std::vector<engine::Unknown> holding = tree.ExpiredInputs();
  if (mission.unknown() != nullptr) holding.push_back({.slot = mission.unknown()->slot});
  for (SlotId slot = 0; slot < tree.slot_count(); ++slot) {
    if (tree.slot_scope(slot) != kNoNode) continue;
    const Blackboard::Entry latest = mission.blackboard().Latest(slot);
    if (latest.value == nullptr && !latest.expired) continue;
    const Provenance& provenance = *latest.provenance;
    engine::Snapshot::Entry& entry = snapshot.entries.emplace_back();
    entry.key = tree.slot_key(slot);
    if (!provenance.has_ttl() && !latest.expired) entry.value = *latest.value;
    stored::Provenance& out = *row.add_provenance();
    SaveProvenance(entry.key, provenance, values, out);
    if (latest.expired && provenance.expiry == Provenance::Expiry::kLapsed &&
        std::ranges::count(holding, slot, &engine::Unknown::slot) > 0) {
      out.set_expired_at(ToStored(provenance.expires));
    }
    if (provenance.node != kNoNode) out.set_node(mission.program().PathOf(provenance.node));
  }
}

Provenance RestoreProvenance(const stored::Provenance& row, RowReader& values, Time grace_until) {
  Provenance provenance{.written = TimeOfStored(row.written_at()),
                        .seeded = row.seeded() || !row.writer().empty()};
  if (row.has_expired_at()) {
    provenance.expires = TimeOfStored(row.expired_at());
    provenance.expiry = Provenance::Expiry::kLapsed;
  } else if (row.has_ttl()) {
    provenance.expires = grace_until;
    provenance.expiry = Provenance::Expiry::kAwaited;
  }
  if (row.has_on_expiry() || !row.on_expiry_row().empty()) {
    provenance.on_expiry = values.Get(row.on_expiry(), row.on_expiry_row());
  }
  if (!row.writer().empty()) {
    provenance.writer =
        std::make_shared<const Writer>(Writer{row.writer(), row.fed(), row.token()});
  }
  return provenance;
}

}  // namespace

void Mission::Save(RowWriter& values, stored::Mission& row) const {
  SaveDefinition(definition_, row);
  engine::Snapshot snapshot = tree_.Save();
  SaveValues(*this, snapshot, values, row);
  values.Put(snapshot, row);

  row.set_status(ToProto(status_));
  if (server_ticked()) row.set_period_ns(std::get<drive::ByServer>(drive_).period.count());
  if (const auto* timed_out = std::get_if<drive::TimedOut>(&drive_)) {
    row.set_tick_timed_out(true);
    row.set_tick_timed_out_at(ToStored(timed_out->since));
  }
  if (debug_ != nullptr) SaveDebugging(*row.mutable_debugger());
  row.set_end_unreported(std::holds_alternative<drive::OutcomeOwed>(drive_));
  row.set_paused_ns(paused_for_.count());
  if (frozen()) row.set_frozen_at(ToStored(frozen_at_));
  if (unknown_ != nullptr) {
    stored::Mission::Unknown& out = *row.mutable_unknown();
    out.set_kind(unknown_->kind);
    out.set_node(program().PathOf(unknown_->node));
    out.set_key(unknown_->key);
    out.set_since_at(ToStored(unknown_->since));
  }
  if (recorder_ && recorder_->steps() > 0) recorder_->Save(*row.mutable_course());
  for (const LeafError& error : extras_->errors) {
    stored::Mission::Error& out = *row.add_errors();
    out.set_node(program().PathOf(error.node));
    out.set_code(error.code);
    out.set_message(error.message);
  }
  if (has_run()) SaveRun(values, row);
}

void Mission::SaveRun(RowWriter& values, stored::Mission& row) const {
  for (const Hidden& hidden : extras_->hidden) {
    stored::Mission::Input& out = *row.add_inputs();
    out.set_key(hidden.key);
    if (!hidden.value || hidden.value->provenance.has_ttl()) continue;
    stored::Field& field = *out.mutable_hidden();
    field.set_value_row(values.Put(hidden.value->value, [&] { return field.mutable_value(); }));
    SaveProvenance(hidden.key, hidden.value->provenance, values, *out.mutable_provenance());
  }

  constexpr int kFailuresKept = 64;
  const engine::Trail& trail = extras_->trail;
  // Until its first tick, the tree still shows the run before.
  const NodeId nodes = tree_.shown(0) == NodeStatus::kFailure ? 0 : program().node_count();
  for (NodeId node = 0; node < nodes && row.failed_nodes_size() < kFailuresKept; ++node) {
    if (trail.Failed(tree_, node)) row.add_failed_nodes(program().PathOf(node));
  }
  for (const auto& [timeout, leaf] : trail.cut_off) {
    stored::Mission::CutOff& out = *row.add_cut_off();
    out.set_timeout(program().PathOf(timeout));
    out.set_leaf(program().PathOf(leaf));
  }
}

void Mission::RestoreInputs(const stored::Mission& row, RowReader& values) {
  for (const stored::Mission::Input& input : row.inputs()) {
    Hidden& hidden = extras_.Edit().hidden.emplace_back(Hidden{input.key()});
    if (!input.has_hidden()) continue;
    hidden.value = {input.key(), values.Get(input.hidden().value(), input.hidden().value_row()),
                    RestoreProvenance(input.provenance(), values, grace_until_)};
  }
}

void Mission::RestoreTrail(const stored::Mission& row) {
  if (row.failed_nodes().empty() && row.cut_off().empty()) return;
  engine::Trail& trail = extras_.Edit().trail;
  for (const std::string& path : row.failed_nodes()) {
    trail.failed_earlier.push_back(program().FindPath(path));
  }
  std::ranges::sort(trail.failed_earlier);
  for (const stored::Mission::CutOff& cut : row.cut_off()) {
    const std::pair nodes(program().FindPath(cut.timeout()), program().FindPath(cut.leaf()));
    if (nodes.first != kNoNode && nodes.second != kNoNode) trail.cut_off.push_back(nodes);
  }
}

absl::Status Mission::Restore(const stored::Mission& row, RowReader& values, Duration grace) {
  engine::Snapshot snapshot = values.Get(row);
  absl::StatusOr<engine::Tree> tree = absl::DataLossError(definition_.source->flaw);
  if (definition_.source->flaw.empty()) {
    tree = engine::Tree::Restore(definition_.source->program, snapshot);
  }
  absl::Status fits = tree.status();
  if (!fits.ok()) {
    std::erase_if(snapshot.entries, [](const auto& entry) { return !entry.scope.empty(); });
    tree = engine::Tree::Restore(definition_.source->program, {.entries = snapshot.entries});
  }
  if (tree.ok()) tree_ = *std::move(tree);

  grace_until_ = Now() + grace;
  for (const stored::Provenance& kept : row.provenance()) {
    Provenance provenance = RestoreProvenance(kept, values, grace_until_);
    if (kept.has_node() && fits.ok()) provenance.node = program().FindPath(kept.node());
    blackboard_.Describe(tree_.AddRootSlot(kept.key()), std::move(provenance));
  }

  RestoreInputs(row, values);
  if (row.has_debugger()) RestoreDebugging(row.debugger());

  status_ = FromProto(row.status());
  if (!journal_.runs().active()) {
    if (row.end_unreported()) drive_ = drive::OutcomeOwed{};
  } else if (row.period_ns() != 0) {
    drive_ = drive::ByServer{Duration(row.period_ns())};
  } else if (row.tick_timed_out()) {
    drive_ = drive::TimedOut{row.tick_timed_out_at() != 0 ? TimeOfStored(row.tick_timed_out_at())
                                                          : Now()};
  } else {
    drive_ = drive::ByHand{std::max(Now(), grace_until_ - definition_.tick_timeout)};
  }
  paused_for_ = Duration(row.paused_ns());
  if (row.has_frozen_at()) frozen_at_ = TimeOfStored(row.frozen_at());
  if (has_run()) {
    BeginRecording();
    recorder_->Restore(row.course());
  }
  if (!fits.ok()) return fits;

  const stored::Mission::Unknown& unknown = row.unknown();
  if (const NodeId node = program().FindPath(unknown.node());
      row.has_unknown() && node != kNoNode) {
    unknown_ =
        std::make_unique<Unknown>(Unknown{unknown.kind(), node, tree_.FindRootSlot(unknown.key()),
                                          unknown.key(), TimeOfStored(unknown.since_at()), true});
  }
  for (const stored::Mission::Error& error : row.errors()) {
    const NodeId node = program().FindPath(error.node());
    if (node != kNoNode) extras_.Edit().errors.push_back({node, error.code(), error.message()});
  }
  RestoreTrail(row);
  NoteDeadline();
  Wake();
  TakeChanged();
  return absl::OkStatus();
}

}  // namespace grove::fleet
