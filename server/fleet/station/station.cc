#include "server/fleet/station/station.h"

#include <fmt/format.h>

#include <utility>

#include "server/fleet/base/check.h"
#include "server/fleet/base/text.h"

namespace grove::fleet {

Station::Station(Commons& commons, std::string id)
    : Labelled(std::move(id)), Alarm(commons.context.alarms), commons_(commons) {}

bool Station::SeeksExecutor() const {
  return obstacles_.kinds != 0 || (mission_ != nullptr && mission_->waiting()) ||
         std::ranges::any_of(reconciler_.executions(), [](const Execution& execution) {
           return execution.unsent() != nullptr;
         });
}

bool Station::IsVacant() const {
  return !HasRow() && reconciler_.idle() && claims_.all().empty() &&
         commons_.ledger.IsStored(ticket());
}

void Station::Ring() { fleet::Settle(*this); }
void Station::CommitEnded() { fleet::Settle(*this); }

void Station::Mark() {
  commons_.ledger.Mark(*this);
  commons_.watchers.OnChange(*this);
}

void Station::FollowPauses() {
  const Pauses& pauses = commons_.pauses;
  if (std::exchange(pauses_version_, pauses.version()) == pauses.version()) return;
  const auto unneeded = [&](const FormerLabels& former) { return !pauses.IsNeeded(former); };
  if (!former_labels().empty() && std::erase_if(extras_.Edit().former_labels, unneeded) > 0) {
    if (former_labels().empty()) commons_.relabelled.erase(this);
    Mark();
  }
  paused_ = pauses.AnyCovering(*this, former_labels(), [](const Pause&) { return true; });
  if (mission_ != nullptr) mission_->SetPaused(paused_);
}

void Station::Relabel(Labels labels) {
  if (labels != labels_) {
    Mark();  // While the watchers of its old labels still hear of it.
    if (listed()) commons_.listed.Remove(*this);
    const Labels old = std::exchange(labels_, std::move(labels));
    if (listed()) commons_.listed.Add(*this);
    std::vector<FormerLabels> former = former_labels();
    commons_.pauses.Relabel(*this, old, former);
    if (!former.empty() || extras_.touched()) extras_.Edit().former_labels = std::move(former);
    if (!former_labels().empty()) commons_.relabelled.insert(this);
  }
  pauses_version_ = 0;
  FollowPauses();
}

Situation Station::Assess(uint8_t restraints) const {
  return {
      .lookups = *this,
      .limits = commons_.context.limits,
      .now = commons_.context.now,
      .restraints = restraints,
      .waiting_at = mission_ != nullptr ? mission_->tree().waiting_at() : kNoNode,
      .next_save = saves_begun() + 1,
      .last_save = saves_begun() + (marked() ? 1 : 0),
      .stored_save = commons_.ledger.durable() ? saves_stored() : UINT64_MAX,
      .read_value_put_off = mission_ != nullptr && mission_->blackboard().OldestPutOff() != kNever};
}

// Reconciles and ticks until there is nothing more to do for this run.
ObstacleSum Station::Reconcile() {
  for (int own_ticks = 0;;) {
    ObstacleSum obstacles = SumObstacles(*this);
    const Situation situation = Assess(obstacles.restraints);
    reconciler_.Advance(situation);
    if (mission_ != nullptr) mission_->SetHeld(obstacles.restraints != 0);
    const bool granted =
        !claims_.all().empty() && claims_.Advance(reconciler_.confirmed(), situation);
    if (granted) mission_->Wake();
    const bool advanced = reconciler_.has_effects() || granted;
    if (Flush()) continue;
    if (advanced) obstacles = SumObstacles(*this);
    obstructed_ = obstacles.kinds != 0;
    if (mission_ == nullptr || !mission_->Step(situation, own_ticks)) return obstacles;
  }
}

void Station::Settle() {
  if (reconciler_.has_effects()) Flush();  // A result that has come counts before a deadline does.
  if (mission_ != nullptr) mission_->CatchUp();
  ObstacleSum obstacles = Reconcile();
  if (replacement() != nullptr && !mission_->has_run()) {
    Install(std::move(*ExchangeReplacement(nullptr)), {});
    obstacles = Reconcile();
  }
  if (IsReadyForOrder()) {
    BeginNextOrder();
    obstacles = Reconcile();
    if (IsReadyForOrder()) RingBy(commons_.context.now);  // Other trees come first.
  }
  GROVE_CHECK(!reconciler_.has_effects());

  Publish(obstacles);
  SignalWaits();
  journal_.runs().Prune(commons_.context.limits.runs);
  if (journal_.runs().TakeChanged()) Mark();
  if (obstacles.kinds != 0) RingBy(reconciler_.next_deadline());
  if (mission_ != nullptr) return RingBy(mission_->next_deadline());
  if (!listed() && !labels_.empty()) Relabel({});
  if (IsVacant()) commons_.vacated.push_back(id());
}

void Station::SignalWaits() {
  if (!extras_.touched()) return;
  Extras& extras = extras_.Edit();
  if (!extras.confirmation_waits.empty() && reconciler_.confirmed())
    extras.confirmation_waits.SignalAll();
  for (auto next = extras.run_waits.begin(); next != extras.run_waits.end();) {
    const auto waits = next++;
    const bool live = (runs().active() && runs().latest().run_id() == waits->first) ||
                      std::ranges::count(queue(), waits->first, &Order::run_id) > 0;
    if (!live) extras.run_waits.extract(waits).mapped().SignalAll();
  }
}

void Station::Publish(const ObstacleSum& obstacles) {
  v1::Tree::State state = runs().active() ? v1::Tree::ACTIVE : v1::Tree::READY;
  if (obstacles.held_kinds != 0 || mission_ == nullptr) state = v1::Tree::HELD;
  if (mission_ == nullptr && reconciler_.confirmed()) state = v1::Tree::STATE_UNSPECIFIED;
  const ObstacleSum old = std::exchange(obstacles_, obstacles);
  const bool was_listed = listed();
  // So that the wait keeps its age across a restart.
  if (obstacles.expiry_digest != old.expiry_digest && was_listed) Mark();
  if (state == state_ && obstacles.kinds == old.kinds && obstacles.held_kinds == old.held_kinds) {
    if (obstacles.digest != old.digest) commons_.watchers.OnChange(*this);
    return;
  }

  Stats& stats = commons_.context.stats;
  if (was_listed) --stats.trees_by_state[state_];
  state_ = state;
  if (listed()) ++stats.trees_by_state[state_];
  if (listed() && !was_listed) commons_.listed.Add(*this);
  if (!listed() && was_listed) commons_.listed.Remove(*this);
  for (size_t kind = 0; kind < stats.trees_by_wait.size(); ++kind) {
    stats.trees_by_wait[kind] += int64_t{(obstacles.kinds >> kind) & 1} - ((old.kinds >> kind) & 1);
  }
  commons_.watchers.OnChange(*this);
  if ((obstacles.held_kinds & ~old.held_kinds & ~(1U << v1::WaitingFor::TICK)) != 0) {
    v1::Event event;
    event.set_message(ExplainObstacles(*this));
    journal_.Record(v1::Event::HELD, std::move(event));
  } else if (obstacles.held_kinds == 0 && old.held_kinds != 0 && listed()) {
    journal_.Record(v1::Event::RELEASED);
  }
}

Station::Edit::Edit(Station& station) : station_(station) { station_.FollowPauses(); }

void Station::Edit::OnHello(const Executor& executor, std::span<const Report> reports) {
  station_.reconciler_.OnHello(executor, reports, station_.Assess());
  Wake();
}

void Station::Edit::Wake() {
  if (station_.mission_ != nullptr) mission().Wake();
}

void Station::Edit::OnReport(const Executor& executor, const Report& report) {
  station_.reconciler_.OnReport(executor, report, station_.Assess());
}

void Station::Edit::OnLeaseLost(const Executor& executor) {
  station_.reconciler_.OnLeaseLost(executor, station_.commons_.context.now);
}

absl::StatusOr<std::string> Station::Edit::Resolve(const std::string& execution_id,
                                                   v1::ResolveRequest::Outcome outcome,
                                                   PortValues outputs, const Command& command) {
  absl::StatusOr<std::string> settled =
      station_.reconciler_.Resolve(execution_id, outcome, std::move(outputs), station_.Assess());
  if (settled.ok()) {
    Record(command, v1::ResolveRequest::Outcome_Name(outcome));
    return settled;
  }
  return absl::Status(
      settled.status().code(),
      fmt::format("tree {}: {}", Quote(station_.id()), std::string(settled.status().message())));
}

}  // namespace grove::fleet
