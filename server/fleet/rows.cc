// How a station, its mission and its executions become a stored row, and come back from one.

#include <fmt/core.h>

#include <utility>

#include "server/fleet/convert.h"
#include "server/fleet/fleet.h"
#include "server/fleet/snapshot_codec.h"

namespace grove::fleet {
namespace {

int64_t Nanoseconds(Time time) { return time.time_since_epoch().count(); }
Time TimeAt(int64_t nanoseconds) { return Time(Duration(nanoseconds)); }

absl::StatusOr<NodeId> NodeAt(const engine::Program& program, const std::string& path) {
  const NodeId node = program.FindPath(path);
  if (node != kNoNode) return node;
  return absl::DataLossError(fmt::format("its tree has no node {}", Quote(path)));
}

// Leaves out the values that have a ttl, and takes in the writes that are put off.
void SaveRootValues(const Mission& mission, engine::Snapshot& snapshot, stored::Mission& row) {
  const engine::Tree& tree = mission.tree();
  std::erase_if(snapshot.entries, [](const auto& entry) { return entry.scope.empty(); });
  for (SlotId slot = 0; slot < tree.slot_count(); ++slot) {
    if (tree.slot_scope(slot) != kNoNode) continue;
    const Blackboard::Entry latest = mission.blackboard().Latest(slot);
    if (latest.value == nullptr && !latest.expired) continue;
    const Provenance& provenance = *latest.provenance;
    engine::Snapshot::Entry& entry = snapshot.entries.emplace_back();
    entry.key = tree.slot_key(slot);
    if (!provenance.has_ttl() && !latest.expired) entry.value = *latest.value;

    stored::Provenance& out = *row.add_provenance();
    out.set_key(entry.key);
    out.set_written_at(Nanoseconds(provenance.written));
    if (provenance.node != kNoNode) out.set_node(mission.program().PathOf(provenance.node));
    if (provenance.writer == nullptr) continue;
    out.set_writer(provenance.writer->name);
    out.set_fed(provenance.writer->feeder);
    out.set_has_ttl(provenance.has_ttl());
    if (provenance.on_expiry) ToProto(*provenance.on_expiry, *out.mutable_on_expiry());
  }
}

stored::Execution::Phase StoredPhase(Execution::Phase phase) {
  switch (phase) {
    case Execution::Phase::kPending:
      return stored::Execution::PENDING;
    case Execution::Phase::kStopping:
      return stored::Execution::STOPPING;
    case Execution::Phase::kInterrupted:
      return stored::Execution::INTERRUPTED;
    default:
      return stored::Execution::ISSUED;
  }
}

Execution::Phase RestoredPhase(stored::Execution::Phase phase) {
  switch (phase) {
    case stored::Execution::PENDING:
      return Execution::Phase::kPending;
    case stored::Execution::ISSUED:
      return Execution::Phase::kStarted;
    case stored::Execution::INTERRUPTED:
      return Execution::Phase::kInterrupted;
    default:
      return Execution::Phase::kStopping;
  }
}

// Stands in for an executor until its Hello, with one lease from now.
Executor& ExpectExecutor(Fleet& fleet, const stored::Execution& row) {
  Executor& executor = fleet.executors.FindOrAdd(fleet, row.executor());
  if (executor.processes.empty()) {
    executor.principal = std::make_shared<const Principal>(Principal{.name = row.owner()});
    executor.service.lease = Duration(row.lease_ns());
    executor.expected = true;
    executor.RenewLease();
  }
  if (std::ranges::count(executor.processes, row.process()) == 0) {
    executor.processes.push_back(row.process());
  }
  return executor;
}

}  // namespace

void Mission::Save(stored::Mission& row) const {
  row.set_source(definition_.source->digest);
  row.set_fingerprint(definition_.fingerprint);
  row.set_replaced(definition_.replaced);
  row.mutable_labels()->Assign(definition_.labels.begin(), definition_.labels.end());
  row.set_tick_timeout_ns(definition_.tick_timeout.count());
  row.set_answer_timeout_ns(definition_.answer_timeout.count());

  engine::Snapshot snapshot = tree_.Save();
  SaveRootValues(*this, snapshot, row);
  EncodeSnapshot(snapshot, row);

  row.set_status(ToProto(status_));
  row.set_period_ns(period_.count());
  row.set_paused_ns(paused_for_.count());
  if (paused()) row.set_frozen_at(Nanoseconds(frozen_at_));
  row.set_tick_timed_out(tick_timed_out_);
  row.set_end_unreported(end_unreported_);
  if (unknown_) {
    stored::Mission::Unknown& out = *row.mutable_unknown();
    out.set_kind(unknown_->kind);
    out.set_node(program().PathOf(unknown_->node));
    out.set_key(unknown_->key);
    out.set_since_at(Nanoseconds(unknown_->since));
  }
  for (const LeafError& error : errors_) {
    stored::Mission::Error& out = *row.add_errors();
    out.set_node(program().PathOf(error.node));
    out.set_code(error.code);
    out.set_message(error.message);
  }
}

absl::Status Mission::Restore(const stored::Mission& row, Duration grace) {
  grace_until_ = Now() + grace;
  last_call_ = std::max(Now(), grace_until_ - definition_.tick_timeout);
  for (const stored::Provenance& kept : row.provenance()) {
    Provenance provenance{.written = TimeAt(kept.written_at()), .awaited = kept.has_ttl()};
    if (kept.has_ttl()) provenance.expires = grace_until_;
    if (kept.has_on_expiry()) provenance.on_expiry = FromProto(kept.on_expiry());
    if (kept.has_node()) provenance.node = program().FindPath(kept.node());
    if (!kept.writer().empty()) {
      provenance.writer = std::make_shared<const Writer>(Writer{kept.writer(), kept.fed()});
    }
    blackboard_.Describe(tree_.AddRootSlot(kept.key()), std::move(provenance));
  }

  status_ = FromProto(row.status());
  period_ = Duration(row.period_ns());
  paused_for_ = Duration(row.paused_ns());
  if (row.has_frozen_at()) frozen_at_ = TimeAt(row.frozen_at());
  tick_timed_out_ = row.tick_timed_out();
  end_unreported_ = row.end_unreported();
  if (row.has_unknown()) {
    const stored::Mission::Unknown& kept = row.unknown();
    GROVE_ASSIGN_OR_RETURN(const NodeId node, NodeAt(program(), kept.node()));
    unknown_ = {
        kept.kind(), node, tree_.FindRootSlot(kept.key()), kept.key(), TimeAt(kept.since_at()),
        true};
  }
  for (const stored::Mission::Error& error : row.errors()) {
    errors_.push_back({program().FindPath(error.node()), error.code(), error.message()});
  }
  NoteDeadline();
  Wake();
  return absl::OkStatus();
}

void Reconciler::Save(stored::Station& row) const {
  for (const Execution& execution : executions_) {
    stored::Execution& out = *row.add_executions();
    out.set_id(execution.id);
    out.set_phase(StoredPhase(execution.phase));
    if (execution.node != kNoNode)
      out.set_node(station_.mission()->program().PathOf(execution.node));
    out.set_leaf(execution.leaf);
    out.set_kind(ToProto(execution.offer.kind));
    out.set_run_id(execution.run_id);
    out.set_executor(execution.executor_id);
    if (execution.executor != nullptr) {
      out.set_process(execution.process);
      out.set_owner(execution.executor->principal->name);
      out.set_lease_ns(execution.executor->service.lease.count());
    }
    out.set_on_interrupt(execution.offer.on_interrupt);
    out.set_halt_timeout_ns(execution.offer.halt_timeout.count());
    out.set_since_at(Nanoseconds(execution.since));
    out.set_reason(execution.reason);
    out.set_halt_was_forgotten(execution.halt_was_forgotten);
    out.set_resumes(execution.resumes);
    if (execution.progress.kind() == Value::Kind::kObject) {
      ToProto(execution.progress, *out.mutable_progress());
    }
    out.set_detached(execution.detached);
    if (execution.detached) EncodeFields(execution.inputs, *out.mutable_inputs());
  }
}

absl::Status Reconciler::Restore(const stored::Station& row) {
  for (const stored::Execution& kept : row.executions()) {
    Execution& execution = executions_.emplace_back(Execution{
        .phase = RestoredPhase(kept.phase()),
        .id = kept.id(),
        .leaf = kept.leaf(),
        .run_id = kept.run_id(),
        .offer = {FromProto(kept.kind()), kept.on_interrupt(), Duration(kept.halt_timeout_ns())},
        .since = TimeAt(kept.since_at()),
        .executor_id = kept.executor(),
        .process = kept.process(),
        .inputs = DecodeFields(kept.inputs()),
        .progress = FromProto(kept.progress()),
        .resumes = kept.resumes(),
        .reason = kept.reason(),
        .detached = kept.detached(),
        .halt_was_forgotten = kept.halt_was_forgotten()});
    if (kept.has_node()) {
      if (station_.mission() == nullptr) return absl::DataLossError("an execution has no tree");
      GROVE_ASSIGN_OR_RETURN(execution.node, NodeAt(station_.mission()->program(), kept.node()));
    }
    if (execution.phase == Execution::Phase::kStarted ||
        execution.phase == Execution::Phase::kStopping) {
      Attach(execution, ExpectExecutor(station_.fleet(), kept));
    }
  }
  return absl::OkStatus();
}

void Station::Save(store::Batch& batch) {
  std::shared_ptr<const Source> source = mission_ ? mission_->definition().source : nullptr;
  if (source != stored_source_) {
    if (source != nullptr && ++fleet_.stored_sources[source->digest] == 1) {
      batch.push_back({store::Table::kSources, source->digest, source->row});
    }
    const std::shared_ptr<const Source> old = std::exchange(stored_source_, std::move(source));
    if (old != nullptr && --fleet_.stored_sources[old->digest] == 0) {
      fleet_.stored_sources.erase(old->digest);
      batch.push_back({store::Table::kSources, old->digest, std::nullopt});
    }
  }
  runs_.Save(id_, batch);
  store::Change& change = batch.emplace_back(store::Change{store::Table::kTrees, id_});
  if (mission_ == nullptr && reconciler_.executions().empty()) return;
  google::protobuf::Arena arena;
  auto& row = *google::protobuf::Arena::CreateMessage<stored::Station>(&arena);
  if (mission_ != nullptr) mission_->Save(*row.mutable_mission());
  reconciler_.Save(row);
  change.value = row.SerializeAsString();
}

absl::Status Station::Restore(const stored::Station& row, std::shared_ptr<const Source> source) {
  if (source != nullptr) {
    const stored::Mission& kept = row.mission();
    GROVE_ASSIGN_OR_RETURN(engine::Tree tree,
                           engine::Tree::Restore(source->program, DecodeSnapshot(kept)));
    ++fleet_.stored_sources[source->digest];
    stored_source_ = source;
    mission_ = std::make_unique<Mission>(
        *this,
        Definition{std::move(source), kept.fingerprint(), kept.replaced(),
                   Labels(kept.labels().begin(), kept.labels().end()),
                   Duration(kept.tick_timeout_ns()), Duration(kept.answer_timeout_ns())},
        std::move(tree));
    fleet_.stations.List(*this);
    int64_t longest_lease = 0;
    for (const stored::Execution& execution : row.executions()) {
      longest_lease = std::max(longest_lease, execution.lease_ns());
    }
    GROVE_RETURN_IF_ERROR(
        mission_->Restore(kept, longest_lease == 0 ? kDefaultLease : Duration(longest_lease)));
  }
  return reconciler_.Restore(row);
}

}  // namespace grove::fleet
