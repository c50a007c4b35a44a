#include "tests/simulation/rules/guards.h"

#include <algorithm>

namespace grove::simulation {

void GuardRule::OnStartSent(const Attempt& attempt) {
  if (attempt.cleans_up) return;  // A failed guard is what calls for one.
  for (const int guard : attempt.leaf->guards) {
    const Reading& reading = facts_.trees[attempt.tree].received[guard];
    if (IsStale(reading)) facts_.Broken(3, attempt.id, "a Start left under a stale guard");
    if (!reading.value) facts_.Broken(1, attempt.id, "a Start left under a false guard");
  }
}

void GuardRule::OnBegan(const Attempt& attempt) {
  if (facts_.renewed[attempt.process] + kLease < facts_.world.now()) {
    facts_.world.Fail("promise 4: an action began outside a lease: " + attempt.id);
  }
}

void GuardRule::AfterServerEvent(const fleet::Fleet& fleet) {
  if (facts_.world.now() < facts_.booted + kLease + facts_.slack() || IsMidWork(fleet)) return;
  if (facts_.surrendered == facts_.boot) return;  // Its restart has begun, and it has no streams.
  for (const Attempt* attempt : facts_.moving) {
    if (!attempt->is_long() || attempt->halt_decided_in_boot == facts_.boot) continue;
    const auto has_ticked = [&] {
      const absl::StatusOr<v1::Tree> tree = LookAt(fleet, attempt->tree);
      return !tree.ok() || (tree->server_ticked() && !fleet.TickWaits(attempt->tree));
    };
    for (const int guard : attempt->leaf->guards) {
      const Reading& reading = facts_.trees[attempt->tree].received[guard];
      if (IsStale(reading) && (guard != kGuardWithFallback || has_ticked())) {
        facts_.Broken(3, attempt->id, "no Halt left when its guard expired");
      }
      if (!reading.value && has_ticked()) {
        facts_.Broken(1, attempt->id, "no Halt left when its guard failed");
      }
    }
  }
}

void GuardRule::AfterAnyEvent() {
  const Time now = facts_.world.now();
  for (const Attempt* attempt : facts_.moving) {
    if (attempt->told_to_stop || !attempt->is_long()) continue;
    if (attempt->halt_heard) facts_.world.Fail("promise 1: the SDK sat on a Halt: " + attempt->id);
    if (facts_.renewed[attempt->process] + kLease < now) {
      facts_.world.Fail("promise 4: an action ran on after its lease had ended: " + attempt->id);
    }
    for (const int guard : attempt->leaf->guards) {
      const Time halt_due =
          std::max(facts_.trees[attempt->tree].freshest[guard] + kTtl, facts_.booted + kLease);
      if (guard != kGuardWithFallback && halt_due + kLease + facts_.slack() < now) {
        facts_.Broken(3, attempt->id, "an action ran on for a lease after its guard went stale");
      }
    }
  }
}

}  // namespace grove::simulation
