#include "tests/simulation/rules/clean_ups.h"

#include <algorithm>

namespace grove::simulation {

void CleanUpRule::Owe(const Attempt& halted, const Catcher& catcher) {
  const Leaf* leaf = &facts_.leaves.at(catcher.leaf);
  std::list<Debt>& debts = facts_.trees[halted.tree].debts;
  // Actions that are halted together share their clean-up.
  const auto is_shared = [&](const Debt& debt) {
    return debt.leaf == leaf && debt.halted->run == halted.run;
  };
  if (std::ranges::any_of(debts, is_shared) || given_up_.contains({halted.tree, catcher.leaf})) {
    return;
  }
  debts.push_back({leaf, &halted, nullptr, ++facts_.debts_made});
}

void CleanUpRule::OnEndingRun(const v1::Tree& tree) {
  for (const v1::Execution& execution : tree.running()) {
    const auto found = facts_.attempts.find(execution.execution_id());
    if (!execution.has_node_id() || found == facts_.attempts.end()) continue;
    const Attempt& attempt = found->second;
    if (!attempt.is_long()) continue;
    for (const Catcher& catcher : attempt.leaf->catchers) Owe(attempt, catcher);
  }
}

void CleanUpRule::OnCutShort(const Attempt& attempt, const std::string& reason) {
  if (!attempt.is_long()) return;
  for (const Catcher& catcher : attempt.leaf->catchers) {
    if (IsCausedBy(reason, catcher.halted_by)) Owe(attempt, catcher);
  }
}

void CleanUpRule::OnStartSent(const Attempt& attempt) {
  std::list<Debt>& debts = facts_.trees[attempt.tree].debts;
  if (!attempt.cleans_up) {
    used_[attempt.tree].insert(attempt.name());
    if (!debts.empty()) facts_.Broken(2, attempt.id, "a Start left ahead of a clean-up");
  }
  for (Debt& debt : debts) {
    if (debt.leaf == attempt.leaf && debt.halted->run == attempt.run) debt.paying = &attempt;
  }
}

void CleanUpRule::OnLogged(const v1::Event& event) {
  std::list<Debt>& debts = facts_.trees[event.tree_id()].debts;
  const auto is_named = [&](const Debt& debt) {
    return debt.leaf->offer.leaf() == event.node() && debt.halted->run == event.run_id();
  };
  // An executor's restart leaves in doubt even a Start that a crash kept from leaving.
  // A prompt action can also be cut short.
  const auto fails = [&](const v1::Offer& offer) {
    return offer.on_interrupt() == v1::Offer::FAIL &&
           (!facts_.dead.empty() || offer.kind() == v1::PROMPT);
  };
  const bool failed =
      event.kind() == v1::Event::INTERRUPTED && fails(facts_.leaves.at(event.node()).offer);
  if (failed || (event.kind() == v1::Event::RESOLVED && event.message() != "RETRY")) {
    std::erase_if(debts, is_named);
  }
  if (event.kind() != v1::Event::WARNING || !event.message().starts_with("the clean-up")) return;

  given_up_.emplace(event.tree_id(), event.node());
  std::erase_if(
      debts, [&](const Debt& debt) { return is_named(debt) && debt.number > debts_before_event_; });
  const std::string robot = fmt::format("robot{}.", facts_.leaves.at(event.node()).robot);
  const bool offered = std::ranges::any_of(facts_.renewed, [&](const auto& lease) {
    return lease.first.starts_with(robot) && lease.second > facts_.booted &&
           lease.second + kLease > facts_.world.now() + facts_.slack();
  });
  if (offered || used_[event.tree_id()].contains(event.node())) {
    facts_.Broken(2, event.node(), "a clean-up was dropped that could have been sent");
  }
}

void CleanUpRule::OnBooting(const std::set<std::string>& awaited) {
  given_up_.clear();
  for (auto& entry : facts_.trees) {
    std::erase_if(entry.second.debts,
                  [&](const Debt& debt) { return awaited.contains(debt.halted->id); });
  }
}

void CleanUpRule::AfterServerEvent(const fleet::Fleet& fleet) {
  if (IsMidWork(fleet)) return;
  given_up_.clear();
  debts_before_event_ = facts_.debts_made;
}

void CleanUpRule::AfterAnyEvent() {
  for (auto& entry : facts_.trees) {
    std::erase_if(entry.second.debts, [](const Debt& debt) {
      if (debt.paying == nullptr) return false;
      // A prompt action that answers RUNNING has had its call, and is halted for that.
      const bool had_its_call = debt.paying->halt_decided_as_paid;
      return debt.paying->result.has_value() || had_its_call;
    });
  }
}

}  // namespace grove::simulation
