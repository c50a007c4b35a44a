#include "server/fleet/holds.h"

#include <fmt/core.h>

#include "server/fleet/convert.h"
#include "server/fleet/fleet.h"

namespace grove::fleet {
namespace {

using v1::WaitingFor;
using Visit = absl::FunctionRef<void(const Obstacle&)>;

// Instant actions get past what the last tick met: one of them may be what writes the missing key.
constexpr uint8_t kHoldsActions = kBarsActions | kHaltsActions;
constexpr uint8_t kHoldsAll = kHoldsActions | kBarsInstants | kHaltsInstants;

// In the grace after a restart, what has not come back yet starts nothing and stops nothing.
uint8_t Excused(uint8_t force, bool excused) {
  return excused ? force & (kBarsActions | kBarsInstants) : force;
}

void VisitExecution(const Station& station, const Execution& execution, Visit visit) {
  const auto report = [&](WaitingFor::Kind kind, uint8_t force, Time since) {
    visit({kind, force, since, execution.node, {}, &execution});
  };
  const Fleet& fleet = station.fleet();
  const Mission* mission = station.mission();
  if (execution.executor != nullptr && execution.executor->lost) {
    report(WaitingFor::LOST_EXECUTOR, kHoldsAll,
           execution.executor->heard + execution.executor->service.lease);
  }
  if (execution.phase == Execution::Phase::kStopping) {
    report(WaitingFor::HALT_CONFIRMATION, 0, execution.since);
  } else if (execution.phase == Execution::Phase::kInterrupted) {
    report(WaitingFor::DECISION, kHoldsAll, execution.since);
  } else if (execution.unsent() && !execution.detached) {
    const Executor* executor =
        execution.executor != nullptr ? execution.executor : station.OfferFor(execution).executor;
    if (executor == nullptr) {
      report(WaitingFor::NO_EXECUTOR, Excused(kHoldsActions, mission->in_grace()), execution.since);
    } else if (!executor->connected()) {
      report(WaitingFor::NO_EXECUTOR, 0, execution.since);
    } else if (!fleet.ledger.health().ok() && !fleet.ledger.IsStored(station.ticket())) {
      report(WaitingFor::STORAGE, 0, execution.since);
    }
  }
}

void VisitMission(const Station& station, const Mission& mission, Visit visit) {
  if (mission.paused()) {
    for (const Pauses::Pause* pause :
         station.fleet().pauses.Covering(station.id(), station.labels())) {
      visit({.kind = WaitingFor::PAUSE, .force = kHoldsAll, .pause = &pause->hold});
    }
  }
  if (!station.runs().active()) return;
  if (mission.tick_timed_out()) visit({WaitingFor::TICK_TIMEOUT, kHoldsAll, mission.tick_due()});

  const engine::Tree& tree = mission.tree();
  const Mission::Unknown* unknown = mission.unknown();
  for (const engine::Unknown& input : tree.ExpiredInputs()) {
    const Provenance& provenance = mission.blackboard().provenance(input.slot);
    visit({WaitingFor::EXPIRED_VALUE, Excused(kHoldsAll, provenance.awaited),
           provenance.awaited ? provenance.written
                              : std::min(provenance.expires, station.fleet().now),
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

bool MakesHeld(const Obstacle& obstacle) {
  if (obstacle.kind == WaitingFor::HALT_CONFIRMATION) return obstacle.execution->overdue;
  return obstacle.force != 0 || obstacle.kind == WaitingFor::STORAGE;
}

std::string Explain(const Station& station, const Obstacle& obstacle, const WaitingFor& wait) {
  const std::string& node = wait.node();
  const std::string value =
      node == wait.key() ? node : fmt::format("{}, which {} needs,", Quote(wait.key()), node);
  switch (obstacle.kind) {
    case WaitingFor::MISSING_VALUE:
      return value + " was never written";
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
    case WaitingFor::TICK_TIMEOUT:
      return "no Tick came within tick_timeout";
    case WaitingFor::DECISION:
      return fmt::format("{} was interrupted ({}); Resolve it as retry, succeeded or failed", node,
                         obstacle.execution->reason);
    case WaitingFor::HALT_CONFIRMATION:
      return fmt::format("executor {} has not confirmed that {} has stopped{}", wait.executor(),
                         node, wait.overdue() ? "; overdue: check the robot, then Resolve" : "");
    case WaitingFor::STORAGE:
      return std::string(station.fleet().ledger.health().message());
    default:
      return fmt::format("{} waits for the next tick", node);
  }
}

}  // namespace

void ForEachObstacle(const Station& station, Visit visit) {
  bool any = false;
  const auto note = [&](const Obstacle& obstacle) {
    any = true;
    visit(obstacle);
  };
  const Mission* mission = station.mission();
  if (mission != nullptr) VisitMission(station, *mission, note);
  for (const Execution& execution : station.reconciler().executions()) {
    VisitExecution(station, execution, note);
  }
  if (any || mission == nullptr || mission->server_ticked() || mission->waiting()) return;
  for (const Execution& execution : station.reconciler().executions()) {
    if (execution.unsent() && !execution.released && !execution.detached) {
      visit({WaitingFor::TICK, 0, execution.since, execution.node});
    }
  }
}

Holds SumObstacles(const Station& station) {
  Holds holds;
  ForEachObstacle(station, [&](const Obstacle& obstacle) {
    holds.force |= obstacle.force;
    holds.kinds |= 1U << obstacle.kind;
    if (MakesHeld(obstacle)) holds.hold_kinds |= 1U << obstacle.kind;
  });
  return holds;
}

std::string ExplainHolds(const Station& station, uint8_t force) {
  constexpr size_t kEnough = 512;
  std::string text;
  ForEachObstacle(station, [&](const Obstacle& obstacle) {
    const bool counts = force == 0 ? MakesHeld(obstacle) : (obstacle.force & force) != 0;
    if (!counts || text.size() > kEnough) return;
    text += (text.empty() ? "" : "; ") + ToProto(station, obstacle).message();
  });
  return Cut(text);
}

WaitingFor ToProto(const Station& station, const Obstacle& obstacle) {
  WaitingFor wait;
  wait.set_kind(obstacle.kind);
  wait.set_key(std::string(obstacle.key));
  if (obstacle.node != kNoNode) {
    wait.set_node(NodeName(station.mission()->program(), obstacle.node));
    wait.set_node_id(obstacle.node);
  }
  if (const Execution* execution = obstacle.execution) {
    if (obstacle.node == kNoNode) wait.set_node(execution->leaf);
    wait.set_executor(execution->executor_id);
    wait.set_execution_id(execution->id);
    wait.set_overdue(obstacle.kind == WaitingFor::HALT_CONFIRMATION && execution->overdue);
  }
  if (obstacle.pause != nullptr) wait.set_hold_id(obstacle.pause->hold_id());
  *wait.mutable_since() =
      obstacle.pause != nullptr ? obstacle.pause->since() : station.fleet().Wall(obstacle.since);
  wait.set_message(Explain(station, obstacle, wait));
  return wait;
}

}  // namespace grove::fleet
