#include "server/fleet/station/mission.h"

#include <utility>

#include "server/fleet/base/text.h"

namespace grove::fleet {

using Timing = Blackboard::Timing;

Mission::Mission(Commons& commons, Journal& journal, Reconciler& reconciler, Definition definition)
    : commons_(commons),
      journal_(journal),
      reconciler_(reconciler),
      definition_(std::move(definition)),
      tree_(definition_.source->program) {
  ++commons_.loaded_trees;
}

Mission::~Mission() {
  --commons_.loaded_trees;
  if (timer_at_ != kNever) --commons_.context.stats.trees_with_timers;
}

bool Mission::HasArrived(const Unknown& unknown) const {
  if (unknown.kind == v1::WaitingFor::NO_ANSWER) return false;
  if (unknown.slot != kNoSlot && tree_.Get(unknown.slot) != nullptr) {
    return !tree_.expired(unknown.slot);
  }
  if (unknown.kind != v1::WaitingFor::NO_EXECUTOR) return false;
  const engine::LeafId leaf = program().node(unknown.node).leaf;
  return leaf != engine::kNoLeaf &&
         commons_.executors.Best(journal_.tree(), LeafName(unknown.node), tree_.leaf_kind(leaf))
                 .executor != nullptr;
}

Time Mission::next_deadline() const {
  Time deadline = blackboard_.next_expiry();
  if (const auto* waiting = std::get_if<tick::Waiting>(&tick_)) {
    deadline = std::min(deadline, waiting->answer_by);
  }
  if (in_grace()) deadline = std::min(deadline, grace_until_);
  if (!has_run()) return deadline;
  if (const auto* by_hand = std::get_if<drive::ByHand>(&drive_);
      by_hand != nullptr && definition_.tick_timeout != Duration::zero() && calls_.empty()) {
    deadline = std::min(deadline, by_hand->last_call + definition_.tick_timeout);
  }
  if (frozen()) return deadline;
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

void Mission::WriteOutputs(NodeId node, const PortValues& outputs) {
  // Those of a first answer belong to the tick that waits for it.
  const bool put_off = waiting() && tree_.waiting_at() != node;
  Blackboard::Effect effect;
  for (const auto& [port, value] : outputs) {
    const SlotId slot = tree_.BoundSlot(node, port);
    if (slot == kNoSlot) continue;
    blackboard_.Put(slot, value, {.written = Now(), .node = node}, Now(),
                    put_off ? Timing::kAfterTick : Timing::kNow, effect);
  }
  React(effect);
  CheckNodeBytes(node);
}

void Mission::React(const Blackboard::Effect& effect) {
  tree_changed_ |= effect.store;
  if (effect.changed) reconciler_.ClientWrote();
  const bool matters = effect.changed_read || (effect.rewrote_read && program().watches_updates());
  if (matters) reconciler_.ReadValueChanged();
  if (matters || (effect.changed && unknown_ != nullptr)) Wake();
}

void Mission::BeginRun(const std::string& run_id) {
  if (!run_id.empty()) tree_.Forget();
  errors_.clear();
  drive_ = drive::ByHand{Now()};
  status_ = NodeStatus::kRunning;
  journal_.BeginRun(run_id);
}

void Mission::HandToServer(Duration period) {
  drive_ = drive::ByServer{period};
  Wake();
}

void Mission::Tick(TickCall call) {
  if (!server_ticked()) drive_ = drive::ByHand{Now()};
  calls_.push_back(std::move(call));
}

bool Mission::TakeOwedOutcome() {
  if (!std::holds_alternative<drive::OutcomeOwed>(drive_)) return false;
  drive_ = drive::Idle{};
  return true;
}

void Mission::HaltTree(const std::string& reason) {
  if (waiting()) DropTick();
  halt_reason_ = &reason;
  tree_.Halt(TreeNow(), *this);
  halt_reason_ = nullptr;
  NoteDeadline();
}

void Mission::Halt(v1::RunRecord::State state, const std::string& reason) {
  HaltTree(reason);
  if (has_run()) EndRun(state, kNoNode, reason);
  drive_ = drive::Idle{};
  status_ = NodeStatus::kIdle;
}

void Mission::Fault(NodeId node, const std::string& message) {
  if (!has_run()) return;
  HaltTree(message);
  EndRun(v1::RunRecord::FAULTED, node, message);
  status_ = NodeStatus::kFailure;
}

void Mission::EndRun(v1::RunRecord::State state, NodeId node, const std::string& message) {
  v1::RunRecord end;
  end.set_state(state);
  if (state == v1::RunRecord::HALTED) end.set_reason(message);
  if (node != kNoNode) {
    const engine::NodeInfo info = program().node(node);
    v1::Fault& failure = *end.mutable_failure();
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
  // A halt must not depend on every kind of node passing it down.
  reconciler_.EndRun(message, Now());
  drive_ = calls_.empty() && !server_ticked() ? Drive(drive::OutcomeOwed{}) : drive::Idle{};
  tick_at_ = kNever;
  starting_over_since_ = kNever;
  unknown_ = nullptr;
  journal_.EndRun(end);
}

void Mission::SetPaused(bool paused) {
  // A tree that cannot run stands as still as one that is paused.
  if ((paused || !definition_.source->flaw.empty()) == frozen()) return;
  if (frozen()) {
    paused_for_ += Now() - std::exchange(frozen_at_, kNever);
    return Wake();
  }
  if (waiting()) DropTick();
  frozen_at_ = Now();
}

void Mission::Finish(effect::GiveResult result) {
  constexpr size_t kErrorsKept = 8;
  const size_t forgotten =
      std::erase_if(errors_, [&](const LeafError& error) { return error.node == result.node; });
  tree_changed_ |= forgotten > 0;
  if (result.answer.status == NodeStatus::kFailure &&
      (result.error_code != 0 || !result.error_message.empty())) {
    if (errors_.size() == kErrorsKept) errors_.erase(errors_.begin());
    errors_.push_back({result.node, result.error_code, std::move(result.error_message)});
    tree_changed_ = true;
  }
  tree_.Finish(result.node, std::move(result.answer));
  NoteAnswer(result.node);
}

void Mission::KeepRunning(NodeId node) {
  // This tick has met nothing unknown. Held for what the last one met, it would halt the action.
  if (tree_.waiting_at() == node) unknown_ = nullptr;
  tree_.KeepRunning(node);
  tree_changed_ = true;
  NoteAnswer(node);
}

void Mission::Wake() {
  if (server_ticked()) TickSoon();
}

void Mission::NoteDeadline() {
  const bool had_timer = std::exchange(timer_at_, tree_.next_deadline()) != kNever;
  if (had_timer == (timer_at_ != kNever)) return;
  commons_.context.stats.trees_with_timers += had_timer ? -1 : 1;
  commons_.ledger.KeepClock();
}

Mission::Summary Mission::Summarize() const {
  Summary summary{.drive = static_cast<uint8_t>(drive_.index()), .status = status_};
  if (!has_run()) return summary;  // Then no timer runs, and a Pause need not write every tree.
  if (server_ticked()) summary.period = std::get<drive::ByServer>(drive_).period;
  summary.paused_for = paused_for_;
  summary.frozen_at = frozen_at_;
  if (unknown_ != nullptr) {
    summary.unknown_since = unknown_->since;
    summary.unknown_node = unknown_->node;
    summary.unknown_slot = unknown_->slot;
    summary.unknown_kind = unknown_->kind;
  }
  return summary;
}

bool Mission::TakeChanged() {
  const Summary summary = Summarize();
  if (!tree_changed_ && summary == summary_) return false;
  summary_ = summary;
  tree_changed_ = false;
  return true;
}

}  // namespace grove::fleet
