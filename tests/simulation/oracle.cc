#include "tests/simulation/oracle.h"

#include <algorithm>

namespace grove::simulation {
namespace {

// For the rounding of clocks.
constexpr Duration kSlack = Ms(1);

}  // namespace

void Oracle::Broken(int promise, const std::string& id, const char* what) {
  world_.Fail(fmt::format("promise {}: {}: {}", promise, what, id));
}

void Oracle::Booted() {
  ++boot_;
  booted_ = world_.now();
  for (auto& entry : trees_) entry.second.received = {};
}

void Oracle::Received(const v1::FeedRequest& request) {
  for (const v1::Reading& reading : request.readings()) {
    const auto& values = reading.values().fields();
    for (int guard = 0; guard < kGuards; ++guard) {
      const auto value = values.find(GuardName(guard));
      if (value == values.end()) continue;
      const Time taken(Duration(static_cast<int64_t>(values.at(TakenKey(guard)).number_value())));
      TreeFacts& tree = trees_[reading.tree_id()];
      tree.received[guard] = {taken, value->second.bool_value()};
      tree.freshest[guard] = std::max(tree.freshest[guard], taken);
    }
  }
}

void Oracle::Sent(const v1::ExecuteResponse& message, const std::string& process,
                  store::MemoryStore& store) {
  if (message.has_halt()) attempts_[message.halt().execution_id()].halt_sent_in_boot = boot_;
  if (message.has_start() && message.start().kind() != v1::QUERY) {
    StartSent(message.start(), process, store);
  }
}

void Oracle::StartSent(const v1::StartAction& start, const std::string& process,
                       store::MemoryStore& store) {
  const std::string& id = start.execution_id();
  Attempt& attempt = attempts_[id];
  if (!attempt.process.empty() && attempt.process != process) {
    Broken(5, id, "a Start was sent to a second process");
  }
  attempt.tree = start.tree_id();
  attempt.run = start.run_id();
  attempt.leaf = &leaves_.at(start.leaf());
  attempt.process = process;
  attempt.start_number = ++starts_sent_;

  const store::MemoryStore::Rows& rows = store.rows(store::Table::kTrees);
  if (!rows.contains(attempt.tree) || rows.at(attempt.tree).find(id) == std::string::npos) {
    Broken(6, id, "a Start left before it was stored");
  }
  const TreeFacts& tree = trees_[attempt.tree];
  if (tree.paused) Broken(6, id, "a Start left under an acknowledged Pause");
  if (outcomes_.contains({attempt.tree, attempt.run}) && !attempt.leaf->cleans_up) {
    Broken(6, id, "a Start left for a run that was reported over");
  }
  for (const int guard : attempt.leaf->guards) {
    if (tree.received[guard].taken + kTtl + kSlack < world_.now()) {
      Broken(3, id, "a Start left under a guard that was not fresh");
    }
    if (!tree.received[guard].value) Broken(1, id, "a Start left under a false guard");
  }
  for (const auto& entry : moving_) {
    const Attempt& other = *entry.second;
    if (other.tree == attempt.tree && (other.halt_sent_in_boot == boot_ || other.halt_arrived)) {
      Broken(2, id, "a Start left while a halted action still moved");
    }
  }
}

void Oracle::Began(const v1::StartAction& start, const std::string& executor,
                   const std::string& process) {
  const std::string& id = start.execution_id();
  Attempt& attempt = attempts_.at(id);
  if (attempt.began) return Broken(5, id, "an execution began twice");
  if (renewed_[process] + kLease < world_.now()) Broken(4, id, "an action began outside a lease");
  attempt.began = true;
  attempt.executor = executor;
  ++begun_;
  for (const auto& entry : moving_) {
    const Attempt& other = *entry.second;
    if (other.tree != attempt.tree || other.leaf->cleans_up || attempt.leaf->cleans_up) continue;
    if (other.run != attempt.run || !AreParallel(*other.leaf, *attempt.leaf)) {
      Broken(2, id, "two actions that exclude each other moved at once");
    }
  }
  moving_[id] = &attempt;
  CheckOrder(start, attempt);
}

void Oracle::CheckOrder(const v1::StartAction& start, const Attempt& attempt) {
  const std::string& id = start.execution_id();
  for (const std::string& earlier : attempt.leaf->after) {
    const Step& step = steps_[{attempt.tree, attempt.run, earlier}];
    const auto succeeded = [](const Attempt* other) { return other->result == v1::SUCCESS; };
    if (!step.resolved_as_succeeded && std::ranges::none_of(step.begun, succeeded)) {
      Broken(5, id, "a step began before the one ahead of it had succeeded in this run");
    }
  }

  Step& step = steps_[{attempt.tree, attempt.run, start.leaf()}];
  step.begun.push_back(&attempt);
  if (attempt.leaf->repeats) return;
  size_t allowed = 1 + step.retried.size();
  if (attempt.leaf->offer.on_interrupt() == v1::Offer::RESUME) {
    allowed += std::count_if(step.begun.begin(), step.begun.end() - 1, [&](const Attempt* other) {
      return !other->result || dead_.contains(other->process);
    });
  }
  if (step.begun.size() > allowed) Broken(5, id, "a step ran again, though no one had asked");
  if (step.begun.size() > 1 && step.retried.empty() && start.resumes_execution_id().empty()) {
    Broken(5, id, "a resumed step did not name what it resumes");
  }
}

void Oracle::Ended(const std::string& id, std::optional<v1::NodeStatus> result) {
  Attempt& attempt = attempts_.at(id);
  attempt.ended = true;
  attempt.result = result;
  moving_.erase(id);
}

void Oracle::ProcessDied(const std::string& process) {
  dead_.insert(process);
  std::erase_if(moving_, [&](const auto& entry) { return entry.second->process == process; });
}

void Oracle::Resolving(const v1::ResolveRequest& request, const std::string& run,
                       const std::string& leaf) {
  Step& step = steps_[{request.tree_id(), run, leaf}];
  if (request.outcome() == v1::ResolveRequest::RETRY) step.retried.insert(request.execution_id());
  step.resolved_as_succeeded |= request.outcome() == v1::ResolveRequest::SUCCEEDED;
}

bool Oracle::IsOver(const std::string& id) const {
  const auto attempt = attempts_.find(id);
  return attempt != attempts_.end() &&
         (attempt->second.ended || dead_.contains(attempt->second.process));
}

void Oracle::RunReportedOver(const std::string& tree, const std::string& run,
                             v1::NodeStatus outcome) {
  if (outcomes_.try_emplace({tree, run}, outcome).first->second != outcome) {
    Broken(6, run, "a run's outcome changed after it was reported");
  }
}

void Oracle::ReportedStill(const std::string& tree, uint64_t starts_sent_before) {
  for (const auto& entry : moving_) {
    const Attempt& attempt = *entry.second;
    if (attempt.tree == tree && attempt.start_number <= starts_sent_before &&
        !attempt.leaf->cleans_up) {
      Broken(2, entry.first, "a halt was reported as confirmed while its action moved");
    }
  }
}

void Oracle::Check(const fleet::Fleet* fleet) {
  const Time now = world_.now();
  for (const auto& entry : moving_) {
    const Attempt& attempt = *entry.second;
    if (attempt.told_to_stop || attempt.leaf->offer.kind() != v1::ACTION) continue;
    if (renewed_[attempt.process] + kLease < now) {
      Broken(4, entry.first, "an action ran on after the server's lease on it had ended");
    }
    for (const int guard : attempt.leaf->guards) {
      const Time halt_due = std::max(trees_[attempt.tree].freshest[guard] + kTtl, booted_ + kLease);
      if (guard != kGuardWithFallback && halt_due + kLease < now) {
        Broken(3, entry.first, "an action ran on for a lease after its guard had gone stale");
      }
    }
    if (fleet != nullptr) CheckGuardsAtServer(*fleet, entry.first, attempt);
  }
}

void Oracle::CheckGuardsAtServer(const fleet::Fleet& fleet, const std::string& id,
                                 const Attempt& attempt) {
  if (attempt.halt_sent_in_boot == boot_ || world_.now() < booted_ + kLease + kSlack) return;
  v1::ListExecutorsRequest all;
  const absl::StatusOr<v1::ListExecutorsResponse> listed = fleet.ListExecutors(all);
  if (std::ranges::none_of(listed->executors(), [&](const v1::Executor& executor) {
        return executor.executor_id() == attempt.executor && executor.connected();
      })) {
    return;
  }
  const bool has_ticked = fleet.KeepsUp(attempt.tree);
  for (const int guard : attempt.leaf->guards) {
    const Reading& reading = trees_[attempt.tree].received[guard];
    const bool stale = reading.taken + kTtl + kSlack < world_.now();
    if (stale && (guard != kGuardWithFallback || has_ticked))
      Broken(3, id, "no Halt left when its guard expired");
    if (!reading.value && has_ticked) Broken(1, id, "no Halt left when its guard failed");
  }
}

}  // namespace grove::simulation
