// The part of a mission that runs, carries on and drops ticks.

#include <fmt/format.h>

#include <utility>

#include "server/fleet/station/mission.h"

namespace grove::fleet {
namespace {

// Beyond these, a tree that keeps asking for ticks waits its turn.
constexpr int kMaxOwnTicks = 4;
constexpr Duration kTurn = std::chrono::milliseconds(1);

v1::WaitingFor::Kind WaitKind(engine::Unknown::Kind kind) {
  if (kind == engine::Unknown::Kind::kMissingValue) return v1::WaitingFor::MISSING_VALUE;
  if (kind == engine::Unknown::Kind::kExpiredValue) return v1::WaitingFor::EXPIRED_VALUE;
  return v1::WaitingFor::NO_EXECUTOR;
}

}  // namespace

void Mission::CatchUp() {
  const Time now = Now();
  if (blackboard_.next_expiry() <= now) {
    if (waiting() && blackboard_.ReadValueExpires(now)) StartTickOver();
    Blackboard::Effect effect;
    blackboard_.ExpireDue(now, effect);
    React(effect);
  }
  if (!frozen() && timer_at_ <= TreeNow()) {
    tree_.FireTimers(TreeNow(), *this);
    if (recorder_) recorder_->Did(Recorder::Operation::kFireTimers, TreeNow());
    if (waiting() && tree_.waiting_at() == kNoNode) TickEnded();
    NoteDeadline();
    tree_changed_ = true;
    Wake();
  }
  if (const auto* waiting = std::get_if<tick::Waiting>(&tick_);
      waiting != nullptr && waiting->answer_by <= now) {
    const NodeId node = tree_.waiting_at();
    if (reconciler_.WasAsked(node)) MeetUnknown(v1::WaitingFor::NO_ANSWER, node, kNoSlot);
    GiveUpTick();
    PollLater();
  }
  if (const auto* by_hand = std::get_if<drive::ByHand>(&drive_);
      by_hand != nullptr && definition_.tick_timeout != Duration::zero() && calls_.empty()) {
    const Time due = by_hand->last_call + definition_.tick_timeout;
    if (due <= now) drive_ = drive::TimedOut{due};
  }
}

bool Mission::Step(const Situation& situation, int& own_ticks) {
  if (std::holds_alternative<tick::Answered>(tick_)) {
    ContinueTick();
    return true;
  }
  if (waiting()) {
    if (reconciler_.CanAnswer(situation)) return false;
    GiveUpTick();
    return true;
  }
  AnswerCallers(std::exchange(calls_served_, 0));
  if (!has_run() || paused_) {
    AnswerCallers(calls_.size());
    return false;
  }
  if (!calls_.empty()) {
    calls_served_ = 1;
    RunTick(calls_.front().exactly_once);
    return true;
  }
  if (situation.restraints == 0 && server_ticked() && reconciler_.AwaitsTick()) TickSoon();
  if (tick_at_ > Now()) return false;
  if (++own_ticks > kMaxOwnTicks) {
    const auto* by_server = std::get_if<drive::ByServer>(&drive_);
    tick_at_ = Now() + (by_server != nullptr ? by_server->period : kTurn);
    return false;
  }
  RunTick(false);
  return true;
}

void Mission::AnswerCallers(size_t count) {
  if (count == 0) return;
  if (auto* by_hand = std::get_if<drive::ByHand>(&drive_)) by_hand->last_call = Now();
  for (size_t i = 0; i < count; ++i) calls_[i].done(journal_.runs().latest());
  calls_.erase(calls_.begin(), calls_.begin() + static_cast<ptrdiff_t>(count));
}

void Mission::RunTick(bool exactly_once) {
  tick_at_ = kNever;
  last_tick_ = Now();
  tick_ = tick::Running{};
  reconciler_.TickBegan();
  const Duration began = commons_.context.ReadStopwatch();
  Conclude(exactly_once ? Recorder::Operation::kTickOnce : Recorder::Operation::kTick,
           tree_.Tick(TreeNow(), *this, exactly_once), began);
}

void Mission::NoteAnswer(NodeId node) {
  if (tree_.waiting_at() != node) return Wake();
  if (const auto* waiting = std::get_if<tick::Waiting>(&tick_)) {
    tick_ = tick::Answered{tick::SoFar(*waiting)};
  }
}

void Mission::TickAgain() {
  if (waiting()) DropTick();
  TickSoon();
}

void Mission::ContinueTick() {
  const tick::SoFar so_far = std::get<tick::Answered>(tick_);
  // A long chain of instant actions must not keep a guard's new value out for ever. Their results
  // are kept, so the next tick gets further.
  if (!so_far.polled && blackboard_.OldestPutOff() <= Now() - definition_.answer_timeout) {
    DropTick();
    return Wake();
  }
  tick_ = tick::Running{so_far};
  const Duration began = commons_.context.ReadStopwatch();
  Conclude(Recorder::Operation::kContinue, tree_.Continue(TreeNow(), *this), began);
}

void Mission::Conclude(Recorder::Operation operation, const engine::TickResult& result,
                       Duration began) {
  using End = engine::TickResult::End;
  tick::SoFar so_far = std::get<tick::Running>(tick_);
  so_far.engine_time += commons_.context.ReadStopwatch() - began;
  if (recorder_) recorder_->Ticked(operation, TreeNow(), result, !server_ticked());
  if (result.changed || result.end != End::kFinished) {
    NoteDeadline();
    reconciler_.ResultsTaken([&](NodeId node) { return tree_.HasResult(node); });
  }
  if (result.end == End::kWaiting) {
    tick_ = tick::Waiting{so_far, Now() + definition_.answer_timeout};
    return CheckNodeBytes(last_writer_);
  }

  tick_ = tick::None{};
  commons_.context.stats.tick.Add(so_far.engine_time);
  starting_over_since_ = kNever;
  tree_changed_ |= result.changed;
  status_ = result.status;
  if (result.changed) CheckNodeBytes(last_writer_);
  if (!has_run()) return TickEnded();
  if (result.end == End::kFault) {
    EndFaulted(tree_.fault().node, tree_.fault().message);
  } else if (result.end == End::kUnknown) {
    const engine::Unknown unknown = tree_.unknown();
    MeetUnknown(WaitKind(unknown.kind), unknown.node, unknown.slot);
    if (unknown.kind == engine::Unknown::Kind::kNoExecutor && !HasRoomForAction() &&
        HasArrived(*unknown_)) {
      Fault(unknown.node, fmt::format("the tree has more actions at once than --max-actions, {}",
                                      commons_.context.limits.actions));
    }
  } else if (result.end == End::kStopped) {
    unknown_ = nullptr;
    debug_->stopped_since = std::min(debug_->stopped_since, Now());
  } else if (result.status == NodeStatus::kRunning) {
    unknown_ = nullptr;
    reconciler_.TickFinished();
  } else {
    EndByItself(result.status);
  }
  if (result.again || so_far.polled) PollLater();
  TickEnded();
}

void Mission::CheckNodeBytes(NodeId node) {
  const size_t limit = commons_.context.limits.node_bytes;
  if (node == kNoNode || !blackboard_.NodesHoldMoreThan(limit)) return;
  Fault(node, fmt::format("the values that nodes have written take more than --max-node-bytes, {}, "
                          "and have been cleared",
                          limit));
  blackboard_.ForgetNodeValues();
}

void Mission::MeetUnknown(v1::WaitingFor::Kind kind, NodeId node, SlotId slot) {
  const auto is_same = [&](const std::unique_ptr<Unknown>& other) {
    return other != nullptr && other->kind == kind && other->node == node && other->slot == slot;
  };
  if (!is_same(unknown_)) {
    std::unique_ptr<Unknown> earlier = in_grace() ? std::move(unknown_) : nullptr;
    if (earlier != nullptr && earlier->before_restart != nullptr) {
      earlier = std::move(earlier->before_restart);
    }
    unknown_ = std::make_unique<Unknown>(
        Unknown{kind, node, slot, slot == kNoSlot ? "" : std::string(tree_.slot_key(slot)),
                is_same(earlier) ? earlier->since : Now(), false, std::move(earlier)});
  }
  unknown_->after_restart = in_grace() && (kind != v1::WaitingFor::EXPIRED_VALUE ||
                                           blackboard_.provenance(slot).awaited());
}

void Mission::StartTickOver() {
  starting_over_since_ = std::min(starting_over_since_, Now());
  if (Now() - starting_over_since_ < definition_.answer_timeout) {
    DropTick();
  } else {
    GiveUpTick();
  }
  Wake();
}

void Mission::GiveUpTick() {
  // The guards beyond this leaf go unread, so what runs under them must not go on.
  if (reconciler_.HasRunningAction()) {
    MeetUnknown(v1::WaitingFor::NO_ANSWER, tree_.waiting_at(), kNoSlot);
  }
  DropTick();
}

void Mission::DropTick() {
  tree_.DropTick();
  if (recorder_) recorder_->Did(Recorder::Operation::kDropTick, TreeNow());
  NoteDeadline();
  tree_changed_ = true;  // Only a tick that ends says whether it changed anything.
  TickEnded();
}

void Mission::TickEnded() {
  tick_ = tick::None{};
  Blackboard::Effect effect;
  blackboard_.Flush(Now(), effect);
  React(effect);
}

void Mission::NoteStart(LeafKind kind) {
  // If this tick were dropped, a hold that only waits for a tick would halt the action.
  if (kind == LeafKind::kPrompt && unknown_ != nullptr && HasArrived(*unknown_)) unknown_ = nullptr;
  if (auto* waiting = std::get_if<tick::Waiting>(&tick_)) {
    waiting->answer_by = Now() + definition_.answer_timeout;
  }
}

void Mission::PollLater() {
  if (const auto* by_server = std::get_if<drive::ByServer>(&drive_)) {
    tick_at_ = std::min(tick_at_, Now() + by_server->period);
  }
}

}  // namespace grove::fleet
