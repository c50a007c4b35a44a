#include "server/fleet/mission.h"

#include <utility>

#include "server/fleet/convert.h"
#include "server/fleet/fleet.h"

namespace grove::fleet {

using Timing = Blackboard::Timing;

Mission::Mission(Station& station, Definition definition, engine::Tree tree)
    : station_(station), definition_(std::move(definition)), tree_(std::move(tree)) {}

Mission::~Mission() {
  if (timer_at_ != kNever) --station_.fleet().stats.trees_with_timers;
}

Time Mission::Now() const { return station_.fleet().now; }

Time Mission::TreeNow() const { return std::min(Now(), frozen_at_) - paused_for_; }

bool Mission::in_grace() const { return Now() < grace_until_; }

const std::string& Mission::LeafName(NodeId node) const {
  return program().leaves()[program().node(node).leaf].name;
}

bool Mission::HasArrived(const Unknown& unknown) const {
  if (unknown.kind == v1::WaitingFor::NO_ANSWER) return false;
  if (unknown.slot != kNoSlot && tree_.Get(unknown.slot) != nullptr) {
    return !tree_.expired(unknown.slot);
  }
  if (unknown.kind != v1::WaitingFor::NO_EXECUTOR) return false;
  const LeafKind kind = tree_.leaf_kind(program().node(unknown.node).leaf);
  return station_.fleet()
             .executors.Best(station_.id(), definition_.labels, LeafName(unknown.node), kind)
             .executor != nullptr;
}

Time Mission::next_deadline() const {
  Time deadline = std::min(blackboard_.next_expiry(), answer_by_);
  if (in_grace()) deadline = std::min(deadline, grace_until_);
  if (!station_.runs().active()) return deadline;
  if (definition_.tick_timeout != Duration::zero() && !server_ticked() && !tick_timed_out_ &&
      calls_.empty()) {
    deadline = std::min(deadline, tick_due());
  }
  if (paused()) return deadline;
  if (!waiting()) deadline = std::min(deadline, tick_at_);
  return timer_at_ == kNever ? deadline : std::min(deadline, timer_at_ + paused_for_);
}

Blackboard::Effect Mission::Write(const Writes& writes) {
  const Timing timing = waiting() ? blackboard_.TimingOf(writes, Now()) : Timing::kNow;
  if (timing == Timing::kDropsTick) StartTickOver();
  Blackboard::Effect effect;
  for (const fleet::Write& write : writes) {
    blackboard_.Put(tree_.AddRootSlot(write.key), write.value, write.provenance, Now(), timing,
                    effect);
  }
  React(effect);
  return effect;
}

void Mission::WriteOutputs(NodeId node, const engine::PortValues& outputs) {
  Blackboard::Effect effect;
  for (const auto& [port, value] : outputs) {
    const SlotId slot = tree_.BoundSlot(node, port);
    if (slot == kNoSlot) continue;
    blackboard_.Put(slot, value, {.written = Now(), .node = node}, Now(),
                    waiting() ? Timing::kAfterTick : Timing::kNow, effect);
  }
  React(effect);
}

void Mission::React(const Blackboard::Effect& effect) {
  if (effect.store) station_.Touch();
  if (effect.changed) station_.reconciler().ClientWrote();
  const bool matters = effect.changed_read || (effect.rewrote_read && program().watches_updates());
  if (matters) station_.reconciler().ReadValueChanged();
  if (matters || (effect.changed && station_.state() == v1::Tree::HELD)) Wake();
}

void Mission::BeginRun(const std::string& run_id) {
  if (!run_id.empty()) tree_.Forget();
  Fleet& fleet = station_.fleet();
  station_.runs().Begin(run_id, fleet.Wall(Now()), fleet.limits.runs);
  end_unreported_ = false;
  errors_.clear();
  SetStatus(NodeStatus::kRunning);
  station_.Touch();
  station_.Record(v1::Event::RUN_STARTED, {});
}

void Mission::HandToServer(Duration period) {
  period_ = period;
  tick_timed_out_ = false;
  station_.Touch();
  Wake();
}

void Mission::Tick(TickCall call) {
  if (std::exchange(tick_timed_out_, false)) station_.Touch();
  calls_.push_back(std::move(call));
}

bool Mission::TakeUnreportedEnd() {
  if (end_unreported_) station_.Touch();
  return std::exchange(end_unreported_, false);
}

void Mission::Halt(v1::RunRecord::State state, const std::string& reason) {
  if (waiting()) DropTick();
  halt_reason_ = &reason;
  tree_.Halt(TreeNow(), *this);
  halt_reason_ = nullptr;
  // A halt must not depend on every kind of node passing it down.
  station_.reconciler().DropAll(reason);
  NoteDeadline();
  if (station_.runs().active()) EndRun(state, kNoNode, reason);
  end_unreported_ = false;
  SetStatus(NodeStatus::kIdle);
}

void Mission::EndRun(v1::RunRecord::State state, NodeId node, const std::string& message) {
  v1::RunRecord& record = station_.runs().End(state, station_.fleet().Wall(Now()));
  if (state == v1::RunRecord::HALTED) record.set_reason(message);
  if (node != kNoNode) {
    const engine::NodeInfo info = program().node(node);
    v1::Fault& failure = *record.mutable_failure();
    failure.set_node(NodeName(program(), node));
    failure.set_node_id(node);
    failure.set_file(Cut(info.file));
    failure.set_line(info.line);
    failure.set_message(Cut(message));
    const auto error = std::ranges::find(errors_, node, &LeafError::node);
    if (state == v1::RunRecord::FAILED && error != errors_.end()) {
      failure.set_code(error->code);
      failure.set_message(error->message);
    }
  }
  end_unreported_ = calls_.empty() && !server_ticked();
  period_ = {};
  tick_at_ = kNever;
  starting_over_since_ = kNever;
  tick_timed_out_ = false;
  unknown_.reset();
  station_.RunEnded(node);
}

void Mission::SetPaused(bool paused) {
  if (paused == this->paused()) return;
  if (paused) {
    if (waiting()) DropTick();
    frozen_at_ = Now();
  } else {
    paused_for_ += Now() - std::exchange(frozen_at_, kNever);
    Wake();
  }
  if (station_.runs().active()) station_.Touch();
}

void Mission::Finish(NodeId node, engine::Answer answer, int32_t code, std::string message) {
  constexpr size_t kErrorsKept = 8;
  std::erase_if(errors_, [&](const LeafError& error) { return error.node == node; });
  if (answer.status == NodeStatus::kFailure && (code != 0 || !message.empty())) {
    if (errors_.size() == kErrorsKept) errors_.erase(errors_.begin());
    errors_.push_back({node, code, std::move(message)});
  }
  tree_.Finish(node, std::move(answer));
  if (tree_.waiting_at() == node) {
    answered_ = true;
  } else {
    Wake();
  }
}

void Mission::Wake() {
  if (server_ticked()) TickSoon();
}

void Mission::TickSoon() { tick_at_ = Now(); }

void Mission::SetStatus(NodeStatus status) {
  if (std::exchange(status_, status) != status) station_.Touch();
}

void Mission::NoteDeadline() {
  Fleet& fleet = station_.fleet();
  const bool had_timer = std::exchange(timer_at_, tree_.next_deadline()) != kNever;
  if (had_timer == (timer_at_ != kNever)) return;
  fleet.stats.trees_with_timers += had_timer ? -1 : 1;
  fleet.ledger.KeepClock();
}

}  // namespace grove::fleet
