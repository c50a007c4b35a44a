#include "server/fleet/station/mission.h"

#include <utility>

namespace grove::fleet {

using Timing = Blackboard::Timing;

Mission::Mission(Commons& commons, Journal& journal, Reconciler& reconciler, Claims& claims,
                 Definition definition)
    : commons_(commons),
      journal_(journal),
      reconciler_(reconciler),
      claims_(claims),
      definition_(std::move(definition)),
      tree_(definition_.source->program) {
  ++commons_.loaded_trees;
  commons_.revisions.Note(definition_.source);
  commons_.revisions.CountTree(*definition_.source, 1);
}

Mission::~Mission() {
  --commons_.loaded_trees;
  commons_.revisions.CountTree(*definition_.source, -1);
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
  if (!paused_ && !waiting()) deadline = std::min(deadline, tick_at_);
  return timer_at_ == kNever || frozen() ? deadline : std::min(deadline, timer_at_ + paused_for_);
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

void Mission::Renew(const Blackboard::Renewal& renewal, Time written, Time expires) {
  Blackboard::Effect effect;
  blackboard_.Renew(renewal, written, expires, effect);
  React(effect);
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

void Mission::Tick(TickCall call) {
  if (!server_ticked()) drive_ = drive::ByHand{Now()};
  calls_.push_back(std::move(call));
}

void Mission::SetPaused(bool paused) {
  // A tree that cannot run stands as still as one that is paused.
  paused |= !definition_.source->flaw.empty();
  if (paused && waiting()) DropTick();
  if (std::exchange(paused_, paused) && !paused) Wake();
  StopClock(paused);
}

void Mission::SetHeld(bool held) {
  StopClock(paused_ || stopped() || (held && definition_.freeze_timers_when_held));
}

void Mission::StopClock(bool stopped) {
  if (stopped == frozen()) return;
  if (frozen()) paused_for_ += Now() - frozen_at_;
  frozen_at_ = stopped ? Now() : kNever;
}

void Mission::Finish(NodeId node, Outcome outcome) {
  constexpr size_t kErrorsKept = 8;
  const auto is_own = [&](const LeafError& old) { return old.node == node; };
  if (extras_.touched()) tree_changed_ |= std::erase_if(extras_.Edit().errors, is_own) > 0;
  if (outcome.answer.status == NodeStatus::kFailure &&
      (outcome.error_code != 0 || !outcome.error_message.empty())) {
    std::vector<LeafError>& errors = extras_.Edit().errors;
    // The first stays, since it is the likeliest to be what went wrong.
    if (errors.size() == kErrorsKept) errors.erase(errors.begin() + 1);
    errors.push_back({node, outcome.error_code, std::move(outcome.error_message)});
    tree_changed_ = true;
  }
  if (recorder_) recorder_->Finished(node, outcome.answer);
  tree_.Finish(node, std::move(outcome.answer));
  NoteAnswer(node);
}

void Mission::KeepRunning(NodeId node) {
  // This tick has met nothing unknown. Held for what the last one met, it would halt the action.
  if (tree_.waiting_at() == node) unknown_ = nullptr;
  if (recorder_) recorder_->Finished(node, {NodeStatus::kRunning});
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
  if (recorder_) summary.steps = recorder_->steps();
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
  if (debug_ != nullptr && debug_->taken != debugging()) {
    debug_->taken = debugging();
    tree_changed_ = true;
  }
  const Summary summary = Summarize();
  if (!tree_changed_ && summary == summary_) return false;
  summary_ = summary;
  tree_changed_ = false;
  return true;
}

}  // namespace grove::fleet
