#include "server/fleet/api/robots.h"

#include <fmt/format.h>

#include <map>
#include <utility>

#include "server/fleet/api/robot_messages.h"
#include "server/fleet/base/text.h"

namespace grove::fleet::api {
namespace {

using ReportsByTree = std::map<std::string, std::vector<Report>>;

absl::Status CheckIdentity(const Executor& known, const v1::Hello& hello,
                           const Principal& principal) {
  const bool in_use = known.connected() || !known.busy_in.empty();
  // Or one robot could confirm another's halts. An operator may have just turned tokens on.
  if (in_use && !known.principal->name.empty() && !principal.name.empty() &&
      known.principal->name != principal.name) {
    return absl::PermissionDeniedError(
        fmt::format("executor {} belongs to another token", Quote(known.id)));
  }
  if (std::ranges::count(known.processes, hello.process_id()) > 0) {
    if (hello.sequence() > known.sequence) return absl::OkStatus();
    const bool expected = known.presence == Executor::Presence::kExpected;
    if (expected && hello.sequence() == known.sequence) return absl::OkStatus();
    return absl::AbortedError("a later message of this executor has already arrived");
  }
  if (known.lost() || !in_use) return absl::OkStatus();
  return absl::AlreadyExistsError(fmt::format(
      "another process is executor {}; give each its own ID, or wait for that one's lease to end",
      Quote(known.id)));
}

// An action that no tree knows of is halted, and takes up room until then. If the Hello is refused
// for that, the robot's own dead man's switch stops the action, and its next Hello gets in.
absl::Status CheckRoomForStrays(const State& state, const ReportsByTree& reports,
                                const Executor* known) {
  constexpr size_t kMostStrayTrees = 1000;
  const Limits& limits = state.context.limits;
  size_t new_trees = 0;
  for (const auto& entry : reports) {
    const Station* station = state.stations.Find(entry.first);
    const size_t running = std::ranges::count_if(entry.second, std::not_fn(&Report::ended));
    const size_t of_others =
        station == nullptr
            ? 0
            : std::ranges::count_if(station->reconciler().executions(), [&](const Execution& each) {
                return each.executor() != known;
              });
    if (entry.second.size() > 4 * limits.actions ||
        (running > 0 && running + of_others > 4 * limits.actions)) {
      return absl::ResourceExhaustedError("the Hello lists too many executions of one tree");
    }
    if (station == nullptr && running > 0) ++new_trees;
  }
  if (new_trees == 0 ||
      state.stations.unloaded_count() + new_trees <= std::min(limits.trees, kMostStrayTrees)) {
    return absl::OkStatus();
  }
  return absl::ResourceExhaustedError(
      "the Hello lists running actions of too many trees that are not loaded; stop them first");
}

// At the limit, the token that has most gives one up, so that none can keep the others out.
absl::Status MakeRoomForExecutor(State& state, const Principal& principal) {
  Executors& executors = state.commons.executors;
  const size_t limit = state.context.limits.executors;
  if (executors.size() < limit) return absl::OkStatus();
  absl::Status full = absl::ResourceExhaustedError(
      fmt::format("there are {} executors, which is --max-executors", limit));
  const Executor* surplus = executors.Surplus(principal.name);
  if (surplus == nullptr) return full;
  if (surplus->connected()) state.context.environment.Close(surplus->stream, full);
  executors.Disconnect(*surplus);
  LoseExecutor(state, *surplus);
  return absl::OkStatus();
}

// The stations that may be waiting for this executor, or counting on it.
TreeSet Concerned(const State& state, const Executor& executor) {
  TreeSet concerned = executor.busy_in;
  const auto consider = [&](Station* station) {
    if (station != nullptr && station->SeeksExecutor() &&
        executor.principal->Covers(station->id())) {
      concerned.insert(station);
    }
  };
  for (const std::string& tree_id : executor.service.tree_ids) {
    consider(state.stations.Find(tree_id));
  }
  if (executor.service.selector) {
    std::ranges::for_each(state.stations.ListedMatching(*executor.service.selector), consider);
  }
  if (const auto owing = state.commons.owing.find(executor.id);
      owing != state.commons.owing.end()) {
    concerned.insert(owing->second.begin(), owing->second.end());
  }
  return concerned;
}

// Its halts come first, and the trees that merely wait for it are told a slice at a time.
void SettleConcerned(State& state, const TreeSet& concerned) {
  std::vector<std::string> ids;
  for (const Labelled* tree : concerned) ids.push_back(tree->id());
  state.context.InSlices([&state, ids = std::move(ids), next = size_t{0}]() mutable {
    if (next == ids.size()) return false;
    if (Station* station = state.stations.Find(ids[next++])) Station::Edit(*station).Wake();
    return next < ids.size();
  });
}

// Nothing of it is stored, so there is nothing to wait for.
void AcknowledgeAtOnce(State& state, const Executor& executor, const Report& report) {
  if (!report.ended() || report.id.starts_with(kQueryPrefix)) return;
  v1::ExecuteResponse message;
  message.mutable_acknowledgement()->set_execution_id(report.id);
  state.commons.executors.Send(executor, message);
}

absl::Status OnHello(State& state, const v1::Hello& hello, const Caller& caller) {
  Executors& executors = state.commons.executors;
  GROVE_RETURN_IF_ERROR(CheckName("executor_id", hello.executor_id()));
  GROVE_RETURN_IF_ERROR(CheckName("process_id", hello.process_id()));
  const Executor* known = executors.Find(hello.executor_id());
  if (known != nullptr) GROVE_RETURN_IF_ERROR(CheckIdentity(*known, hello, *caller.principal));
  GROVE_ASSIGN_OR_RETURN(Service service, ParseService(hello, *caller.principal));
  ReportsByTree reports;
  for (const v1::Report& message : hello.executions()) {
    GROVE_ASSIGN_OR_RETURN(Report report, ParseReport(message, caller, state.context.limits));
    if (!report.id.starts_with(kQueryPrefix))
      reports[message.tree_id()].push_back(std::move(report));
  }
  GROVE_RETURN_IF_ERROR(CheckRoomForStrays(state, reports, known));
  if (known == nullptr) GROVE_RETURN_IF_ERROR(MakeRoomForExecutor(state, *caller.principal));

  TreeSet concerned;
  if (known != nullptr) concerned = Concerned(state, *known);
  if (known != nullptr && known->connected()) {
    state.context.environment.Close(known->stream,
                                    absl::AbortedError("this executor has opened a newer stream"));
  }
  const Executor& executor = executors.Connect(hello, caller, std::move(service));
  for (const Labelled* tree : executor.busy_in) reports.try_emplace(tree->id());
  for (const auto& entry : reports) {
    if (state.stations.Find(entry.first) == nullptr &&
        std::ranges::all_of(entry.second, &Report::ended)) {
      for (const Report& report : entry.second) AcknowledgeAtOnce(state, executor, report);
    } else {
      Station::Edit(state.stations.FindOrAdd(entry.first)).OnHello(executor, entry.second);
    }
  }
  executors.Welcome(executor);
  OnExecuteDrained(state, caller.id);
  concerned.merge(Concerned(state, executor));
  SettleConcerned(state, concerned);
  return absl::OkStatus();
}

absl::Status Dispatch(State& state, const v1::ExecuteRequest& request, const Caller& caller) {
  const Executor* executor = state.commons.executors.OnStream(caller.id);
  if (request.has_hello() != (executor == nullptr)) {
    return absl::InvalidArgumentError("the first message, and no other, must be a Hello");
  }
  if (executor == nullptr) return OnHello(state, request.hello(), caller);
  if (request.has_heartbeat()) state.commons.executors.Heartbeat(*executor, request.heartbeat());
  if (!request.has_report()) return absl::OkStatus();
  GROVE_ASSIGN_OR_RETURN(const Report report,
                         ParseReport(request.report(), caller, state.context.limits));
  if (Station* station = state.stations.Find(request.report().tree_id())) {
    Station::Edit(*station).OnReport(*executor, report);
  } else {
    AcknowledgeAtOnce(state, *executor, report);
  }
  return absl::OkStatus();
}

}  // namespace

void OnExecuteMessage(State& state, const v1::ExecuteRequest& request, const Caller& caller) {
  const absl::Status status = Dispatch(state, request, caller);
  if (status.ok()) return;
  state.context.environment.Close(caller.id, status);
  OnExecuteClosed(state, caller.id);
}

void OnExecuteDrained(State& state, StreamId stream) {
  Executors& executors = state.commons.executors;
  if (const Executor* executor = executors.OnStream(stream)) executors.OnDrained(*executor);
  state.context.InSlices([&state, &executors, stream] {
    const Executor* executor = executors.OnStream(stream);
    const auto tree_id = executor != nullptr ? executors.NextInQueue(*executor) : std::nullopt;
    if (Station* station = tree_id ? state.stations.Find(*tree_id) : nullptr) Settle(*station);
    return tree_id.has_value();
  });
}

void OnExecuteClosed(State& state, StreamId stream) {
  const Executor* executor = state.commons.executors.OnStream(stream);
  if (executor == nullptr) return;
  state.commons.executors.Disconnect(*executor);
  SettleConcerned(state, Concerned(state, *executor));
}

void LoseExecutor(State& state, const Executor& executor) {
  if (executor.connected()) {
    state.context.environment.Close(executor.stream,
                                    absl::UnavailableError("no heartbeat came within the lease"));
  }
  if (executor.connected() || !executor.busy_in.empty()) ++state.context.stats.leases_lost;
  state.commons.executors.EndLease(executor);
  for (Labelled* tree : TreeSet(executor.busy_in)) {
    Station::Edit(Stations::Of(*tree)).OnLeaseLost(executor);
  }
  SettleConcerned(state, Concerned(state, executor));
}

}  // namespace grove::fleet::api
