#pragma once

#include "tests/server/memory_store.h"
#include "tests/simulation/link.h"
#include "tests/simulation/rules/breakpoints.h"
#include "tests/simulation/rules/clean_ups.h"
#include "tests/simulation/rules/guards.h"
#include "tests/simulation/rules/inputs.h"
#include "tests/simulation/rules/irreversibles.h"
#include "tests/simulation/rules/outcomes.h"
#include "tests/simulation/rules/owners.h"
#include "tests/simulation/rules/pauses.h"
#include "tests/simulation/rules/queues.h"
#include "tests/simulation/rules/resources.h"
#include "tests/simulation/rules/revisions.h"
#include "tests/simulation/rules/steps.h"
#include "tests/simulation/rules/stops.h"

namespace grove::simulation {

// Keeps the facts of what robots really do and what crosses the server's edge, and has each rule
// judge them. The server's own word counts only for what it was asked and what it has decided.
class Oracle {
 public:
  Oracle(World& world, const Leaves& leaves) : facts_{world, leaves} {}

  Facts& facts() { return facts_; }
  BreakpointRule& breakpoints() { return breakpoints_; }
  CleanUpRule& clean_ups() { return clean_ups_; }
  OutcomeRule& outcomes() { return outcomes_; }
  OwnerRule& owners() { return owners_; }
  PauseRule& pauses() { return pauses_; }
  QueueRule& queues() { return queues_; }
  ResourceRule& resources() { return resources_; }
  RevisionRule& revisions() { return revisions_; }

  // On the robots.
  void Began(const std::string& id);
  void GotInputs(const std::string& id, const google::protobuf::Struct& inputs);
  void Answered(const std::string& id) { facts_.attempts.at(id).answered = true; }
  void ToldToStop(const std::string& id) { facts_.attempts.at(id).told_to_stop = true; }
  void HaltArrived(const v1::HaltAction& halt, const Link& link);
  void Ended(const std::string& id, std::optional<v1::NodeStatus> result);
  void ProcessDied(const std::string& process);

  // At the server's edge.
  void Booting(store::MemoryStore& store);
  void Booted(const fleet::Fleet& fleet);
  void Received(const v1::Reading& reading);
  void Sent(const v1::ExecuteResponse& message, const Link& link, store::MemoryStore& store);
  void Logged(const v1::Event& event);

  void AfterServerEvent(const fleet::Fleet& fleet);
  void AfterAnyEvent();

  // Null if no such Start has left.
  Attempt* Find(const std::string& id);

 private:
  void StartSent(const v1::StartAction& start, const Link& link, store::MemoryStore& store);
  void LeaseRenewed(const Link& link);

  Facts facts_;
  OwnerRule owners_{facts_};
  PauseRule pauses_{facts_};
  GuardRule guards_{facts_};
  StopRule stops_{facts_};
  CleanUpRule clean_ups_{facts_};
  StepRule steps_{facts_};
  OutcomeRule outcomes_{facts_};
  InputRule inputs_{facts_};
  IrreversibleRule irreversibles_{facts_};
  QueueRule queues_{facts_};
  ResourceRule resources_{facts_};
  RevisionRule revisions_{facts_};
  BreakpointRule breakpoints_{facts_};
  const std::vector<Rule*> rules_ = {&pauses_, &guards_,    &stops_,     &clean_ups_,
                                     &steps_,  &outcomes_,  &inputs_,    &irreversibles_,
                                     &queues_, &resources_, &revisions_, &breakpoints_};
  // In this turn of the server.
  std::set<std::string> let_through_;
  std::vector<Attempt*> halted_now_;
};

}  // namespace grove::simulation
