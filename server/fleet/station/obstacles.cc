#include "server/fleet/station/obstacles.h"

#include <fmt/format.h>

#include "absl/hash/hash.h"
#include "absl/strings/str_join.h"
#include "server/fleet/base/text.h"
#include "server/fleet/station/station.h"

namespace grove::fleet {
namespace {

using v1::WaitingFor;
using Visit = absl::FunctionRef<void(const Obstacle&)>;

// Instant actions get past what the last tick met: one of them may be what writes the missing key.
// So do prompt actions, or no tick could end and lift that hold.
constexpr uint8_t kHoldsActions = kBarsActions | kHaltsActions;
constexpr uint8_t kHoldsAll = kHoldsActions | kBarsPrompts | kBarsInstants | kHaltsInstants;
constexpr uint8_t kHoldsOnPurpose = kHoldsAll | kAskedFor;

// In the grace after a restart, what has not come back yet starts nothing and stops nothing.
uint8_t Excused(uint8_t restraints, bool excused) {
  return excused ? restraints & (kBarsActions | kBarsPrompts | kBarsInstants) : restraints;
}

// The start itself is also the last moment of the server before.
Time JustAfterStart(const Context& context) { return context.started + Duration(1); }

Obstacle OwedBy(const Execution& execution) {
  const auto* clean_up = std::get_if<role::CleanUp>(&execution.role);
  return {.kind = WaitingFor::HALT_CONFIRMATION,
          .since = clean_up != nullptr ? clean_up->owed_since : execution.since,
          .node = execution.awaited_node(),
          .execution = &execution};
}

void VisitExecution(const Station& station, const Execution& execution, Visit visit) {
  const auto report = [&](WaitingFor::Kind kind, uint8_t restraints, Time since) {
    visit({kind, restraints, since, execution.awaited_node(), {}, &execution});
  };
  const Commons& commons = station.commons();
  const Executor* executor = execution.executor();
  const auto* stopping = std::get_if<phase::Stopping>(&execution.phase);
  // One that was lost before a restart is still so, though it is expected back.
  const Time lost_at = stopping != nullptr && !executor->connected() ? stopping->lost_at : kNever;
  if (executor != nullptr && (executor->lost() || lost_at != kNever)) {
    report(WaitingFor::LOST_EXECUTOR, kHoldsAll,
           std::min(lost_at, executor->heard + executor->service.lease));
  }
  if (execution.in<phase::Interrupted>()) {
    // One that the tree has moved on from holds it only once it comes back to that node.
    const NodeId left = execution.abandoned_node();
    const bool holds = left == kNoNode || station.reconciler().AwaitedAt(left) != nullptr;
    visit({WaitingFor::DECISION,
           holds ? kHoldsAll : uint8_t{0},
           execution.since,
           std::min(left, execution.awaited_node()),
           {},
           &execution});
  } else if (execution.owed()) {
    visit(OwedBy(execution));
  } else if (execution.unsent() != nullptr) {
    if (executor == nullptr) {
      executor = commons.executors
                     .Best(station, execution.leaf, execution.offer.kind, execution.executor_id())
                     .executor;
    }
    if (executor == nullptr) {
      report(WaitingFor::NO_EXECUTOR,
             Excused(kHoldsActions | kBarsPrompts, station.mission()->in_grace()), execution.since);
    } else if (!executor->connected()) {
      report(WaitingFor::NO_EXECUTOR, 0, execution.since);
    } else if (!commons.ledger.health().ok() && !commons.ledger.IsStored(station.ticket())) {
      report(WaitingFor::STORAGE, 0, execution.since);
    }
  }
}

void VisitMission(const Station& station, const Mission& mission, Visit visit) {
  const Context& context = station.commons().context;
  if (!mission.definition().source->flaw.empty()) {
    return visit({WaitingFor::STORAGE, kHoldsAll, JustAfterStart(context)});
  }
  if (mission.stopped()) {
    visit({WaitingFor::BREAKPOINT, kHoldsOnPurpose, mission.stopped_since(),
           mission.debugging().place});
  }
  if (!mission.has_run()) return;
  if (const auto* timed_out = std::get_if<drive::TimedOut>(&mission.drive())) {
    visit({WaitingFor::TICK_TIMEOUT, kHoldsAll, timed_out->since});
  }

  const engine::Tree& tree = mission.tree();
  const Mission::Unknown* unknown = mission.unknown();
  for (const engine::Unknown& input : tree.ExpiredInputs()) {
    const Provenance& provenance = mission.blackboard().provenance(input.slot);
    visit(
        {WaitingFor::EXPIRED_VALUE, Excused(kHoldsAll, provenance.awaited()),
         provenance.awaited() ? JustAfterStart(context) : std::min(provenance.expires, context.now),
         input.node, tree.slot_key(input.slot)});
    if (unknown != nullptr && unknown->slot == input.slot) unknown = nullptr;
  }
  if (unknown == nullptr) return;
  // Once what was missing is there, the hold lasts only until a tick has seen it.
  const bool arrived = mission.HasArrived(*unknown);
  visit({arrived ? WaitingFor::TICK : unknown->kind,
         Excused(kHoldsActions, unknown->after_restart && (arrived || mission.in_grace())),
         unknown->since, unknown->node, unknown->key});
}

// With `pauses` at 0, one nameless obstacle stands for them all, and none is looked up.
void ForEachObstacle(const Station& station, int pauses, Visit visit) {
  bool any = false;
  const auto note = [&](const Obstacle& obstacle) {
    any = true;
    visit(obstacle);
  };
  const Mission* mission = station.mission();
  if (station.paused() && (mission != nullptr || !station.reconciler().confirmed())) {
    if (pauses == 0) {
      note({.kind = WaitingFor::PAUSE, .restraints = kHoldsOnPurpose});
    } else {
      station.commons().pauses.AnyCovering(
          station, station.former_labels(), [&](const Pause& pause) {
            note({.kind = WaitingFor::PAUSE, .restraints = kHoldsOnPurpose, .pause = &pause.hold});
            return --pauses == 0;
          });
    }
  }
  if (mission != nullptr) VisitMission(station, *mission, note);
  for (const Execution& execution : station.reconciler().executions()) {
    VisitExecution(station, execution, note);
  }
  for (const Claims::Claim& claim : station.claims().all()) {
    if (claim.state != Claims::Claim::State::kWaiting) continue;
    note({.kind = WaitingFor::RESOURCE,
          .since = claim.since,
          .node = claim.users.front().node,
          .resource = claim.resource});
  }
  if (any || mission == nullptr || mission->server_ticked() || mission->waiting()) return;
  for (const Execution& execution : station.reconciler().executions()) {
    if (execution.unsent() != nullptr && NeedsTick(execution.unsent()->clearance)) {
      visit({WaitingFor::TICK, 0, execution.since, execution.awaited_node()});
    }
  }
}

bool IsOverdue(const Station& station, const Obstacle& obstacle) {
  return obstacle.kind == WaitingFor::HALT_CONFIRMATION &&
         obstacle.execution->due() <= station.commons().context.now;
}

bool IsOffline(const Station& station, const Obstacle& obstacle) {
  if (obstacle.execution == nullptr || obstacle.execution->executor_id().empty()) return false;
  const Executor* executor = obstacle.execution->executor();
  if (obstacle.kind != WaitingFor::NO_EXECUTOR) {
    return obstacle.execution->unsent() == nullptr && executor != nullptr && !executor->connected();
  }
  if (executor == nullptr) {
    executor = station.commons().executors.Find(obstacle.execution->executor_id());
  }
  return executor == nullptr || !executor->connected();
}

// The tree has used executors, and none that could serve it is connected now.
bool IsDeserted(const Station& station) {
  const Mission& mission = *station.mission();
  bool used = false;
  for (engine::LeafId leaf = 0; leaf < mission.program().leaves().size(); ++leaf) {
    const LeafKind kind = mission.tree().leaf_kind(leaf);
    if (kind == LeafKind::kUnbound || kind == LeafKind::kCondition) continue;
    const std::string& name = mission.program().leaves()[leaf].name;
    const Executor* executor = station.commons().executors.Best(station, name, kind).executor;
    if (executor != nullptr && executor->connected()) return false;
    used = true;
  }
  return used;
}

bool CleanUpIsHeld(const Station& station) {
  return station.paused() || (station.mission() != nullptr && station.mission()->stopped());
}

bool IsInCycle(const Station& station) {
  return !station.commons().resources.CycleOf(station.id()).empty();
}

uint32_t UrgencyOfOwed(const Station& station, const Obstacle& obstacle) {
  if (obstacle.execution->unsent() != nullptr) {
    return IsOverdue(station, obstacle) && !CleanUpIsHeld(station) ? 200 : 30;
  }
  if (IsOffline(station, obstacle)) return 380;
  return IsOverdue(station, obstacle) ? 370 : 300;
}

// The bands are those of v1::WaitingFor::urgency.
uint32_t UrgencyOf(const Station& station, const Obstacle& obstacle) {
  switch (obstacle.kind) {
    case WaitingFor::LOST_EXECUTOR:
      return 390;
    case WaitingFor::HALT_CONFIRMATION:
      return UrgencyOfOwed(station, obstacle);
    case WaitingFor::STORAGE:
      return 290;
    case WaitingFor::NO_EXECUTOR:
      return IsOffline(station, obstacle) ? 280 : 270;
    case WaitingFor::NO_ANSWER:
      return 260;
    case WaitingFor::RESOURCE:
      return IsInCycle(station) ? 250 : 20;
    case WaitingFor::EXPIRED_VALUE:
      return 240;
    case WaitingFor::MISSING_VALUE:
      return 230;
    case WaitingFor::TICK_TIMEOUT:
      return 220;
    case WaitingFor::DECISION:
      return 210;
    case WaitingFor::PAUSE:
      return 120;
    case WaitingFor::BREAKPOINT:
      return 110;
    default:
      return 10;
  }
}

std::vector<Obstacle> RankedObstacles(const Station& station, int pauses) {
  std::vector<Obstacle> ranked;
  ForEachObstacle(station, pauses, [&](const Obstacle& obstacle) {
    ranked.emplace_back(obstacle).urgency = UrgencyOf(station, obstacle);
    ranked.back().place = static_cast<uint32_t>(ranked.size());
  });
  std::ranges::stable_sort(ranked, std::greater(), &Obstacle::urgency);
  return ranked;
}

bool MakesHeld(const Station& station, const Obstacle& obstacle) {
  if (obstacle.kind == WaitingFor::RESOURCE) return IsInCycle(station);
  return obstacle.restraints != 0 || obstacle.kind == WaitingFor::STORAGE ||
         IsOverdue(station, obstacle);
}

std::string ExplainOwed(const Station& station, const Execution& execution,
                        const WaitingFor& wait) {
  const char* overdue = wait.overdue() ? "; overdue: check the robot, then Resolve" : "";
  if (!execution.cleans_up()) {
    return fmt::format("executor {} has not confirmed that {} has stopped{}", wait.executor(),
                       wait.node(), overdue);
  }
  if (execution.unsent() == nullptr) {
    return fmt::format("executor {} has not finished the clean-up {}{}", wait.executor(),
                       wait.node(), overdue);
  }
  const char* held = station.paused() ? ", and waits for Resume" : ", and waits for Continue";
  return fmt::format("the clean-up {} has not begun{}", wait.node(),
                     CleanUpIsHeld(station) ? held : overdue);
}

void DescribeResourceWait(const Station& station, WaitingFor& wait) {
  constexpr int kHoldersShown = 16;
  const Resources& resources = station.commons().resources;
  for (const auto& holder : resources.all().at(wait.resource()).holders) {
    if (wait.holders_size() == kHoldersShown) break;
    wait.add_holders(holder.second.tree_id);
  }
  for (std::string& member : resources.CycleOf(station.id())) wait.add_cycle(std::move(member));
}

std::string ExplainResourceWait(const WaitingFor& wait) {
  std::string text =
      fmt::format("{} is held by {}", Quote(wait.resource()), absl::StrJoin(wait.holders(), ", "));
  if (wait.cycle().empty()) return Cut(text);
  return Cut(fmt::format("{}; {} wait for each other, so Halt one of them", text,
                         absl::StrJoin(wait.cycle(), ", ")));
}

std::string Explain(const Station& station, const Obstacle& obstacle, const WaitingFor& wait) {
  const std::string& node = wait.node();
  const std::string value =
      node == wait.key() ? node : fmt::format("{}, which {} needs,", Quote(wait.key()), node);
  switch (obstacle.kind) {
    case WaitingFor::MISSING_VALUE:
      return Cut(fmt::format("{} was never written ({})", value,
                             station.mission()->program().PlaceOf(obstacle.node)));
    case WaitingFor::EXPIRED_VALUE:
      return value + " has expired";
    case WaitingFor::NO_EXECUTOR:
      if (!wait.executor().empty()) {
        return fmt::format("{} waits for executor {} to connect", node, wait.executor());
      }
      return fmt::format("no connected executor offers {}{}", node,
                         wait.key().empty() ? "" : ", and no value has that key");
    case WaitingFor::NO_ANSWER:
      return fmt::format("{} did not answer within answer_timeout", node);
    case WaitingFor::LOST_EXECUTOR:
      return fmt::format("the lease of executor {} ran out during {}", wait.executor(), node);
    case WaitingFor::PAUSE:
      return fmt::format("paused by {}{}{}", wait.hold_id(),
                         obstacle.pause->reason().empty() ? "" : ": ", obstacle.pause->reason());
    case WaitingFor::BREAKPOINT:
      if (obstacle.node == kNoNode) return "stopped for debugging; Continue it";
      return Cut(fmt::format("stopped before {} ({}); Continue or step it", node,
                             station.mission()->program().PlaceOf(obstacle.node)));
    case WaitingFor::TICK_TIMEOUT:
      return "no Tick came within tick_timeout";
    case WaitingFor::DECISION:
      return fmt::format("{} was interrupted ({}); Resolve it as retry, succeeded or failed", node,
                         std::get<phase::Interrupted>(obstacle.execution->phase).reason);
    case WaitingFor::HALT_CONFIRMATION:
      return ExplainOwed(station, *obstacle.execution, wait);
    case WaitingFor::RESOURCE:
      return ExplainResourceWait(wait);
    case WaitingFor::STORAGE:
      if (obstacle.execution != nullptr) {
        return std::string(station.commons().ledger.health().message());
      }
      return station.mission()->definition().source->flaw + "; replace or unload the tree";
    default:
      return fmt::format("{} waits for the next tick", node);
  }
}

WaitingFor Describe(const Station& station, const Obstacle& obstacle) {
  WaitingFor wait;
  wait.set_kind(obstacle.kind);
  wait.set_key(std::string(obstacle.key));
  if (obstacle.node != kNoNode) {
    wait.set_node(NodeName(station.mission()->program(), obstacle.node));
    wait.set_node_id(obstacle.node);
  }
  if (const Execution* execution = obstacle.execution) {
    if (obstacle.node == kNoNode) wait.set_node(execution->leaf);
    wait.set_executor(execution->executor_id());
    wait.set_execution_id(execution->id());
    wait.set_overdue(IsOverdue(station, obstacle));
    wait.set_clean_up(execution->cleans_up());
    wait.set_offline(IsOffline(station, obstacle));
  }
  wait.set_resource(std::string(obstacle.resource));
  if (obstacle.kind == WaitingFor::RESOURCE) DescribeResourceWait(station, wait);
  if (obstacle.pause != nullptr) {
    wait.set_hold_id(obstacle.pause->hold_id());
    wait.set_actor(obstacle.pause->actor());
  }
  *wait.mutable_since() = obstacle.pause != nullptr
                              ? obstacle.pause->since()
                              : station.commons().context.WallOfPast(obstacle.since);
  wait.set_urgency(UrgencyOf(station, obstacle));
  wait.set_message((wait.offline() ? "robot offline: " : "") + Explain(station, obstacle, wait));
  return wait;
}

}  // namespace

ObstacleSum SumObstacles(const Station& station) {
  ObstacleSum sum;
  ForEachObstacle(station, 0, [&](const Obstacle& obstacle) {
    sum.restraints |= obstacle.restraints;
    sum.kinds |= 1U << obstacle.kind;
    const uint32_t urgency = UrgencyOf(station, obstacle);
    const auto key = static_cast<uint32_t>(std::hash<std::string_view>()(obstacle.key));
    sum.urgency = std::max(sum.urgency, urgency);
    sum.digest = 31 * sum.digest + key + obstacle.node + 2 * urgency +
                 (IsOverdue(station, obstacle) ? 1 : 0);
    if (obstacle.kind == WaitingFor::STORAGE) {
      sum.digest +=
          static_cast<uint32_t>(absl::HashOf(station.commons().ledger.health().message()));
    }
    if (obstacle.kind == WaitingFor::EXPIRED_VALUE && (obstacle.restraints & kHaltsActions) != 0) {
      sum.expiry_digest += key;
    }
    if (MakesHeld(station, obstacle)) sum.held_kinds |= 1U << obstacle.kind;
  });
  return sum;
}

std::string ExplainObstacles(const Station& station, uint8_t restraint) {
  constexpr int kPauses = 4;
  constexpr size_t kEnough = 512;
  std::string text;
  for (const Obstacle& obstacle : RankedObstacles(station, kPauses)) {
    const bool counts =
        restraint == 0 ? MakesHeld(station, obstacle) : (obstacle.restraints & restraint) != 0;
    if (!counts || text.size() > kEnough) continue;
    text += (text.empty() ? "" : "; ") + Describe(station, obstacle).message();
  }
  return Cut(text);
}

void ListObstacles(const Station& station, WaitingList& out) {
  constexpr int kMost = 64;
  std::vector<Obstacle> listed = RankedObstacles(station, kMost / 2);
  if (listed.size() > kMost) listed.resize(kMost);
  std::ranges::sort(listed, {}, &Obstacle::place);
  const bool deserted =
      std::ranges::count(listed, WaitingFor::EXPIRED_VALUE, &Obstacle::kind) > 0 &&
      IsDeserted(station);
  for (const Obstacle& obstacle : listed) {
    WaitingFor& wait = *out.Add() = Describe(station, obstacle);
    if (obstacle.kind == WaitingFor::EXPIRED_VALUE) wait.set_offline(deserted);
  }
}

void ListOwed(const Station& station, WaitingList& out) {
  for (const Execution& execution : station.reconciler().executions()) {
    if (execution.owed()) *out.Add() = Describe(station, OwedBy(execution));
  }
}

}  // namespace grove::fleet
