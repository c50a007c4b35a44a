#include "tests/simulation/rules/breakpoints.h"

namespace grove::simulation {

void BreakpointRule::OnLifting(const fleet::Fleet& fleet, const std::string& tree_id) {
  if (!facts_.world.with_breakpoints) return;
  Look(fleet, tree_id);
  trees_[tree_id].stop = Stop::kNone;
  trees_[tree_id].lifting = true;
}

void BreakpointRule::OnStartSent(const Attempt& attempt) {
  if (!facts_.world.with_breakpoints) return;
  const Debugged& tree = trees_[attempt.tree];
  if (tree.stop != Stop::kNone)
    facts_.Broken(attempt.id, "a Start left while its tree had stopped");
  const auto armed = tree.armed.find(attempt.name());
  if (armed != tree.armed.end() && armed->second != attempt.run && !attempt.cleans_up &&
      !tree.stopped_before.contains({attempt.run, attempt.name()})) {
    facts_.Broken(attempt.id, "a leaf passed its breakpoint");
  }
}

void BreakpointRule::OnBooted(const fleet::Fleet& fleet) {
  for (auto& [id, tree] : trees_) {
    if (tree.stop == Stop::kShown) tree.stop = Stop::kNone;
    tree.armed.clear();
    Look(fleet, id);
  }
}

void BreakpointRule::AfterServerEvent(const fleet::Fleet& fleet) {
  if (!facts_.world.with_breakpoints) return;
  for (const auto& entry : facts_.trees) {
    if (!IsMidWork(fleet)) trees_[entry.first].lifting = false;
    Look(fleet, entry.first);
  }
}

void BreakpointRule::Look(const fleet::Fleet& fleet, const std::string& tree_id) {
  Debugged& known = trees_[tree_id];
  const v1::Tree tree = LookAt(fleet, tree_id).value_or(v1::Tree());
  std::map<std::string, std::string> armed;
  for (const v1::Debugging::Breakpoint& breakpoint : tree.debugging().breakpoints()) {
    const auto old = known.armed.find(breakpoint.node());
    armed[breakpoint.node()] = old != known.armed.end() ? old->second : tree.run_id();
  }
  known.armed = std::move(armed);

  if (tree.debugging().state() != v1::Debugging::STOPPED) {
    if (std::exchange(known.stop, Stop::kNone) == Stop::kNone) return;
    return facts_.Broken(tree_id, "a stop at a breakpoint was lifted unasked");
  }
  known.stopped_before.emplace(tree.run_id(), tree.debugging().stopped_before().node());
  if (known.lifting) return;
  known.stop = fleet.all_stored() ? Stop::kStored : std::max(known.stop, Stop::kShown);
  CheckStill(tree);
}

void BreakpointRule::CheckStill(const v1::Tree& tree) {
  if (tree.state() != v1::Tree::HELD ||
      std::ranges::count(tree.waiting_for(), v1::WaitingFor::BREAKPOINT, &v1::WaitingFor::kind) ==
          0) {
    facts_.Broken(tree.tree_id(), "a tree that has stopped is not shown as held for that");
  }
  for (const Attempt* attempt : facts_.moving) {
    if (attempt->tree == tree.tree_id() && attempt->halt_decided_in_boot != facts_.boot) {
      facts_.Broken(attempt->id, "no Halt left for an action beside a breakpoint");
    }
  }
}

}  // namespace grove::simulation
