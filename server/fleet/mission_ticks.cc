// The half of a mission that runs, carries on and drops ticks.

#include <fmt/core.h>

#include <utility>

#include "server/fleet/fleet.h"
#include "server/fleet/mission.h"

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
  if (!paused() && timer_at_ <= TreeNow()) {
    const bool was_waiting = waiting();
    tree_.FireTimers(TreeNow(), *this);
    if (was_waiting && !waiting()) TickEnded();
    NoteDeadline();
    station_.Touch();
    Wake();
  }
  if (answer_by_ <= now && !answered_) {
    const NodeId node = tree_.waiting_at();
    if (station_.reconciler().WasAsked(node)) MeetUnknown(v1::WaitingFor::NO_ANSWER, node, kNoSlot);
    GiveUpTick();
    PollLater();
  }
  if (definition_.tick_timeout != Duration::zero() && station_.runs().active() &&
      !server_ticked() && calls_.empty() && !tick_timed_out_ && tick_due() <= now) {
    tick_timed_out_ = true;
    station_.Touch();
  }
}

bool Mission::Step(const Holds& holds, int& own_ticks) {
  if (waiting()) {
    if (answered_) {
      ContinueTick();
      return true;
    }
    if (station_.reconciler().CanAnswer(tree_.waiting_at(), holds)) return false;
    GiveUpTick();
    return true;
  }
  if (std::exchange(tick_has_caller_, false)) AnswerCallers(1);
  if (!station_.runs().active() || paused()) {
    AnswerCallers(calls_.size());
    return false;
  }
  if (!calls_.empty()) {
    tick_has_caller_ = true;
    RunTick(calls_.front().exactly_once);
    return true;
  }
  if (holds.force == 0 && station_.reconciler().HasUnreleased()) Wake();
  if (tick_at_ > Now()) return false;
  if (++own_ticks > kMaxOwnTicks) {
    tick_at_ = Now() + std::max(period_, kTurn);
    return false;
  }
  RunTick(false);
  return true;
}

void Mission::AnswerCallers(size_t count) {
  if (count == 0) return;
  last_call_ = Now();
  for (size_t i = 0; i < count; ++i) calls_[i].done(station_.runs().latest());
  calls_.erase(calls_.begin(), calls_.begin() + static_cast<ptrdiff_t>(count));
}

void Mission::RunTick(bool exactly_once) {
  Fleet& fleet = station_.fleet();
  tick_at_ = kNever;
  last_tick_ = Now();
  polled_ = false;
  too_many_actions_ = false;
  station_.reconciler().TickBegan();
  const Duration start = fleet.ReadStopwatch();
  const engine::TickResult result = tree_.Tick(TreeNow(), *this, exactly_once);
  engine_time_ = fleet.ReadStopwatch() - start;
  Conclude(result);
}

void Mission::ContinueTick() {
  // A long chain of instant actions must not keep a guard's new value out for ever. Their results
  // are kept, so the next tick gets further.
  if (!polled_ && blackboard_.OldestPutOff() <= Now() - definition_.answer_timeout) {
    DropTick();
    return Wake();
  }
  Fleet& fleet = station_.fleet();
  answered_ = false;
  const Duration start = fleet.ReadStopwatch();
  const engine::TickResult result = tree_.Continue(TreeNow(), *this);
  engine_time_ += fleet.ReadStopwatch() - start;
  Conclude(result);
}

void Mission::Conclude(const engine::TickResult& result) {
  using End = engine::TickResult::End;
  if (result.changed || result.end != End::kFinished) NoteDeadline();
  if (result.end == End::kWaiting) return RestartAnswerTimer();

  station_.fleet().stats.tick.Add(engine_time_);
  starting_over_since_ = kNever;
  if (result.changed) station_.Touch();
  SetStatus(result.status);
  if (result.end == End::kFault) {
    EndRun(v1::RunRecord::FAULTED, tree_.fault().node, tree_.fault().message);
  } else if (result.end == End::kUnknown && too_many_actions_) {
    const NodeId node = tree_.unknown().node;
    const std::string message =
        fmt::format("the tree has more actions at once than --max-actions, {}",
                    station_.fleet().limits.actions);
    EndRun(v1::RunRecord::FAULTED, node, message);
    const bool unreported = end_unreported_;
    Halt(v1::RunRecord::FAULTED, message);
    end_unreported_ = unreported;
    SetStatus(NodeStatus::kFailure);
  } else if (result.end == End::kUnknown) {
    const engine::Unknown& unknown = tree_.unknown();
    MeetUnknown(WaitKind(unknown.kind), unknown.node, unknown.slot);
  } else if (result.status == NodeStatus::kRunning) {
    if (unknown_) station_.Touch();
    unknown_.reset();
    station_.reconciler().TickFinished();
  } else if (result.status == NodeStatus::kFailure) {
    EndRun(v1::RunRecord::FAILED, tree_.last_failure(), "");
  } else {
    EndRun(
        result.status == NodeStatus::kSuccess ? v1::RunRecord::SUCCEEDED : v1::RunRecord::SKIPPED,
        kNoNode, "");
  }
  if (result.again || polled_) PollLater();
  TickEnded();
}

void Mission::MeetUnknown(v1::WaitingFor::Kind kind, NodeId node, SlotId slot) {
  const bool after_restart =
      in_grace() && (kind != v1::WaitingFor::EXPIRED_VALUE || blackboard_.provenance(slot).awaited);
  if (!unknown_ || unknown_->kind != kind || unknown_->node != node || unknown_->slot != slot) {
    unknown_ = {kind, node, slot, slot == kNoSlot ? "" : std::string(tree_.slot_key(slot)), Now()};
    station_.Touch();
  }
  unknown_->after_restart = after_restart;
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
  if (station_.reconciler().HasRunningAction()) {
    MeetUnknown(v1::WaitingFor::NO_ANSWER, tree_.waiting_at(), kNoSlot);
  }
  DropTick();
}

void Mission::DropTick() {
  tree_.DropTick();
  NoteDeadline();
  station_.Touch();  // Only a tick that ends says whether it changed anything.
  TickEnded();
}

void Mission::TickEnded() {
  answered_ = false;
  answer_by_ = kNever;
  Blackboard::Effect effect;
  blackboard_.Flush(Now(), effect);
  React(effect);
}

void Mission::RestartAnswerTimer() { answer_by_ = Now() + definition_.answer_timeout; }

void Mission::PollLater() {
  if (server_ticked()) tick_at_ = std::min(tick_at_, Now() + period_);
}

}  // namespace grove::fleet
