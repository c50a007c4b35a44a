#include "tests/simulation/rules/steps.h"

#include <algorithm>

namespace grove::simulation {

namespace {

bool IsOfAHold(const std::string& reason) {
  constexpr std::array kSigns = {"paused by",
                                 "has expired",
                                 "the lease of",
                                 "no Tick came",
                                 "did not answer",
                                 "was never written",
                                 "was interrupted",
                                 "its executor",
                                 "no connected executor",
                                 "waits for",
                                 "server restarted",
                                 "stopped before",
                                 "stopped for debugging"};
  return std::ranges::any_of(
      kSigns, [&](const char* sign) { return reason.find(sign) != std::string::npos; });
}

}  // namespace

bool StepRule::IsInDoubt(const Attempt& attempt) const {
  return attempt.leaf->offer.on_interrupt() == v1::Offer::ASK && attempt.over() &&
         !attempt.result && !attempt.resolved &&
         (!attempt.halt_heard || IsOfAHold(*attempt.halt_heard));
}

// Only the process that heard the Halt can tell a later server of it.
bool StepRule::HeardALostStop(const Attempt& attempt) const {
  return attempt.asked_halt_of_boot != 0 &&
         attempt.asked_halt_of_boot <= attempt.halts_lost_through_boot &&
         !facts_.dead.contains(attempt.process);
}

void StepRule::OnStartSent(const Attempt& attempt) {
  const auto resumed = facts_.attempts.find(attempt.resumes);
  if (resumed != facts_.attempts.end() && HeardALostStop(resumed->second) &&
      !resumed->second.resolved) {
    facts_.Broken(6, attempt.id, "a crash undid a stop, and its action went on before Resolve");
  }
  for (const Attempt* earlier : steps_[{attempt.tree, attempt.run, attempt.name()}].begun) {
    if (earlier != &attempt && IsInDoubt(*earlier)) {
      facts_.Broken(5, attempt.id, "an ASK action that was cut short started again before Resolve");
    }
  }
}

void StepRule::OnBegan(const Attempt& attempt) {
  for (const std::string& earlier : attempt.leaf->after) {
    const Step& step = steps_[{attempt.tree, attempt.run, earlier}];
    const auto succeeded = [](const Attempt* other) { return other->result == v1::SUCCESS; };
    if (!step.resolved_as_succeeded && std::ranges::none_of(step.begun, succeeded)) {
      facts_.Broken(5, attempt.id, "a step began before the one ahead of it had succeeded");
    }
  }
  Step& step = steps_[{attempt.tree, attempt.run, attempt.name()}];
  step.begun.push_back(&attempt);
  CheckCount(attempt, step);
}

void StepRule::CheckCount(const Attempt& attempt, const Step& step) {
  const Leaf& leaf = *attempt.leaf;
  const size_t visits =
      leaf.visits * (1 + leaf.restarters * facts_.trees[attempt.tree].guard_returns) + step.retries;
  size_t resumptions = 0;
  if (leaf.offer.on_interrupt() == v1::Offer::RESUME) {
    resumptions = std::count_if(step.begun.begin(), step.begun.end() - 1, [&](const auto* other) {
      return !other->result || facts_.dead.contains(other->process);
    });
  }
  const size_t afresh =
      std::ranges::count_if(step.begun, [](const auto* other) { return other->resumes.empty(); });
  if (step.begun.size() > visits + resumptions) {
    facts_.Broken(5, attempt.id, "a step ran again, though no one had asked");
  } else if (afresh > visits) {
    facts_.Broken(5, attempt.id, "a resumed step did not name what it resumes");
  }
}

void StepRule::OnLogged(const v1::Event& event) {
  if (event.kind() != v1::Event::RESOLVED) return;
  Step& step = steps_[{event.tree_id(), event.run_id(), event.node()}];
  if (event.message() == "RETRY") ++step.retries;
  step.resolved_as_succeeded |= event.message() == "SUCCEEDED";
}

}  // namespace grove::simulation
