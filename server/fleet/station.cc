#include "server/fleet/station.h"

#include <utility>

#include "server/fleet/convert.h"
#include "server/fleet/fleet.h"

namespace grove::fleet {

Station::Station(Fleet& fleet, std::string id)
    : Alarm(fleet.alarms), fleet_(fleet), id_(std::move(id)) {}

const Labels& Station::labels() const {
  static const Labels kNone;
  return mission_ != nullptr ? mission_->definition().labels : kNone;
}

Executors::Match Station::OfferFor(const Execution& execution) const {
  return fleet_.executors.Best(id_, labels(), execution.leaf, execution.offer.kind,
                               execution.executor_id);
}

bool Station::SeeksExecutor() const {
  return !unobstructed() || (mission_ != nullptr && mission_->waiting()) ||
         std::ranges::any_of(reconciler_.executions(), &Execution::unsent);
}

bool Station::IsVacant() const {
  return mission_ == nullptr && reconciler_.idle() && fleet_.ledger.IsStored(ticket());
}

void Station::Load(Definition definition, const Writes& values) {
  const bool replacing = mission_ != nullptr;
  if (replacing) RemoveMission(v1::RunRecord::REPLACED, "the tree was replaced");
  engine::Tree tree(definition.source->program);
  mission_ = std::make_unique<Mission>(*this, std::move(definition), std::move(tree));
  fleet_.stations.List(*this);
  mission_->Write(values);
  ApplyPauses();
  Touch();
  v1::Event event;
  if (replacing) event.set_message("replaced");
  Record(v1::Event::LOADED, std::move(event));
}

void Station::Unload() {
  mission_->Halt(v1::RunRecord::HALTED, "the tree was unloaded");
  Settle();
  Record(v1::Event::UNLOADED, {});
  RemoveMission(v1::RunRecord::HALTED, "");
  runs_.Clear();
  history_ = {};
  Touch();
}

void Station::RemoveMission(v1::RunRecord::State state, const std::string& reason) {
  mission_->Halt(state, reason);
  Settle();  // Its callers are answered while it still exists.
  NoteChanged();
  fleet_.stations.Unlist(*this);
  mission_ = nullptr;
}

void Station::ApplyPauses() {
  mission_->SetPaused(!fleet_.pauses.Covering(id_, labels()).empty());
  NoteChanged();
}

void Station::Settle() {
  if (mission_ != nullptr) mission_->CatchUp();
  Holds holds;
  int own_ticks = 0;
  do {
    holds = SumObstacles(*this);
    unobstructed_ = holds.kinds == 0;
    reconciler_.Run(holds);
  } while (mission_ != nullptr && mission_->Step(holds, own_ticks));

  const bool quiet = holds.kinds == 0 && !reconciler_.HasUnconfirmedHalt();
  Publish(quiet ? holds : SumObstacles(*this));
  if (!halt_waits_.empty() && !reconciler_.HasUnconfirmedHalt()) halt_waits_.SignalAll();
  if (!quiet) RingBy(reconciler_.next_deadline());
  if (mission_ != nullptr) {
    RingBy(mission_->next_deadline());
  } else if (IsVacant()) {
    fleet_.stations.Retire(*this);
  }
}

void Station::Publish(const Holds& holds) {
  v1::Tree::State state = runs_.active() ? v1::Tree::ACTIVE : v1::Tree::READY;
  if (holds.hold_kinds != 0) state = v1::Tree::HELD;
  if (mission_ == nullptr) state = v1::Tree::STATE_UNSPECIFIED;
  const Holds old = std::exchange(holds_, holds);
  if (state == state_ && holds.kinds == old.kinds && holds.hold_kinds == old.hold_kinds) return;

  Stats& stats = fleet_.stats;
  if (state_ != v1::Tree::STATE_UNSPECIFIED) --stats.trees_by_state[state_];
  if (state != v1::Tree::STATE_UNSPECIFIED) ++stats.trees_by_state[state];
  state_ = state;
  for (size_t kind = 0; kind < stats.trees_by_wait.size(); ++kind) {
    stats.trees_by_wait[kind] += int64_t{(holds.kinds >> kind) & 1} - ((old.kinds >> kind) & 1);
  }
  NoteChanged();
  if ((holds.hold_kinds & ~old.hold_kinds & ~(1U << v1::WaitingFor::TICK)) != 0) {
    v1::Event event;
    event.set_message(ExplainHolds(*this));
    Record(v1::Event::HELD, std::move(event));
  } else if (holds.hold_kinds == 0 && old.hold_kinds != 0) {
    Record(v1::Event::RELEASED, {});
  }
}

void Station::Touch() {
  fleet_.ledger.Touch(*this);
  NoteChanged();
}

void Station::NoteChanged() { fleet_.watchers.OnChange(*this); }

void Station::Record(v1::Event::Kind kind, v1::Event event, NodeId node) {
  constexpr size_t kHistory = 32;
  event.set_kind(kind);
  *event.mutable_time() = fleet_.Wall(fleet_.now);
  if (event.run_id().empty() && runs_.active()) event.set_run_id(runs_.latest().run_id());
  if (node != kNoNode) {
    event.set_node(NodeName(mission_->program(), node));
    event.set_node_id(node);
  }
  if (history_.size() == kHistory) history_.erase(history_.begin());
  history_.push_back(event.SerializeAsString());
  ++fleet_.stats.events_by_kind[kind];
  event.set_tree_id(id_);
  fleet_.environment.Log(event);
  fleet_.watchers.OnEvent(*this, event);
}

void Station::RunEnded(NodeId culprit) {
  Touch();
  const v1::RunRecord& run = runs_.latest();
  const std::string& detail = run.has_failure() ? run.failure().message() : run.reason();
  v1::Event event;
  event.set_run_id(run.run_id());
  event.set_message(v1::RunRecord::State_Name(run.state()) + (detail.empty() ? "" : ": ") + detail);
  Record(v1::Event::RUN_ENDED, std::move(event), culprit);
  run_waits_.SignalAll();
}

}  // namespace grove::fleet
