#include "server/fleet/execute.h"

#include <fmt/core.h>

#include <map>
#include <utility>

#include "server/fleet/convert.h"
#include "server/fleet/fleet.h"

namespace grove::fleet {
namespace {

constexpr Duration kShortestLease = std::chrono::milliseconds(100);
constexpr Duration kLongestLease = std::chrono::hours(1);

absl::StatusOr<Offer> ParseOffer(const v1::Offer& message, Duration lease) {
  GROVE_RETURN_IF_ERROR(CheckName("an offer's leaf", message.leaf()));
  const auto invalid = [&](const char* problem) {
    return absl::InvalidArgumentError(
        fmt::format("the offer of {}: {}", Quote(message.leaf()), problem));
  };
  if (message.kind() == v1::CONDITION || !v1::LeafKind_IsValid(message.kind())) {
    return invalid("kind must be ACTION, INSTANT or QUERY; conditions are written with Feed");
  }
  if (!v1::Offer::OnInterrupt_IsValid(message.on_interrupt())) {
    return invalid("on_interrupt must be ASK, RESUME or FAIL");
  }
  Offer offer{.halt_timeout = message.has_halt_timeout() ? FromProto(message.halt_timeout())
                                                         : kLeasesPerHaltTimeout * lease};
  if (offer.halt_timeout <= lease) return invalid("halt_timeout must be longer than the lease");
  if (message.kind() != v1::LEAF_KIND_UNSPECIFIED) offer.kind = FromProto(message.kind());
  if (message.on_interrupt() != v1::Offer::ON_INTERRUPT_UNSPECIFIED) {
    offer.on_interrupt = message.on_interrupt();
  }
  return offer;
}

absl::StatusOr<Service> ParseService(const v1::Hello& hello, const Principal& principal) {
  Service service{.tree_ids = {hello.tree_ids().begin(), hello.tree_ids().end()}};
  if (hello.has_lease()) service.lease = FromProto(hello.lease());
  if (service.lease < kShortestLease || service.lease > kLongestLease) {
    return absl::InvalidArgumentError("lease must be from 100 ms to one hour");
  }
  if (hello.tree_ids().empty() && hello.selector().empty()) {
    return absl::InvalidArgumentError("a Hello needs tree_ids or a selector");
  }
  for (const std::string& tree_id : service.tree_ids) {
    GROVE_RETURN_IF_ERROR(CheckName("tree_id", tree_id));
    GROVE_RETURN_IF_ERROR(CheckScope(principal, tree_id));
  }
  std::ranges::sort(service.tree_ids);
  if (!hello.selector().empty()) {
    GROVE_ASSIGN_OR_RETURN(service.selector, Selector::Parse(hello.selector()));
  }
  for (const v1::Offer& message : hello.offers()) {
    GROVE_ASSIGN_OR_RETURN(const Offer offer, ParseOffer(message, service.lease));
    if (!service.offers.emplace(message.leaf(), offer).second) {
      return absl::InvalidArgumentError(fmt::format("{} is offered twice", Quote(message.leaf())));
    }
  }
  return service;
}

absl::Status CheckReport(const v1::Report& report, const Principal& principal) {
  GROVE_RETURN_IF_ERROR(CheckName("a Report's execution_id", report.execution_id()));
  GROVE_RETURN_IF_ERROR(CheckName("a Report's tree_id", report.tree_id()));
  if (report.state() == v1::Report::STATE_UNSPECIFIED ||
      !v1::Report::State_IsValid(report.state())) {
    return absl::InvalidArgumentError("a Report needs a state");
  }
  if (report.state() == v1::Report::FINISHED && report.status() != v1::SUCCESS &&
      report.status() != v1::FAILURE) {
    return absl::InvalidArgumentError("a FINISHED Report's status must be SUCCESS or FAILURE");
  }
  return CheckScope(principal, report.tree_id());
}

absl::Status CheckAdmission(const Fleet& fleet, const v1::Hello& hello,
                            const Principal& principal) {
  GROVE_RETURN_IF_ERROR(CheckName("executor_id", hello.executor_id()));
  GROVE_RETURN_IF_ERROR(CheckName("process_id", hello.process_id()));
  const Executor* known = fleet.executors.Find(hello.executor_id());
  if (known == nullptr) {
    if (fleet.executors.all().size() < fleet.limits.executors) return absl::OkStatus();
    return absl::ResourceExhaustedError(
        fmt::format("there are {} executors, which is --max-executors", fleet.limits.executors));
  }
  const bool same_process = std::ranges::count(known->processes, hello.process_id()) > 0;
  const bool in_use = known->connected() || !known->stations.empty();
  // Or one robot could confirm another's halts. An operator may have just turned tokens on.
  if (in_use && !known->principal->name.empty() && !principal.name.empty() &&
      known->principal->name != principal.name) {
    return absl::PermissionDeniedError(
        fmt::format("executor {} belongs to another token", Quote(known->id)));
  }
  if (same_process) {
    if (hello.sequence() > known->sequence || known->expected) return absl::OkStatus();
    return absl::AbortedError("a later message of this executor has already arrived");
  }
  if (known->lost || !in_use) return absl::OkStatus();
  return absl::AlreadyExistsError(fmt::format(
      "another process is executor {}; give each its own ID, or wait for that one's lease to end",
      Quote(known->id)));
}

// The stations that may be waiting for this executor, or counting on it.
Stations::Set Concerned(const Fleet& fleet, const Executor& executor) {
  Stations::Set concerned;
  for (const auto& entry : executor.stations) concerned.insert(entry.first);
  const auto consider = [&](Station* station) {
    if (station != nullptr && station->SeeksExecutor()) concerned.insert(station);
  };
  for (const std::string& tree_id : executor.service.tree_ids) {
    consider(fleet.stations.Find(tree_id));
  }
  if (executor.service.selector) {
    std::ranges::for_each(fleet.stations.Matching(*executor.service.selector), consider);
  }
  return concerned;
}

absl::Status OnHello(Fleet& fleet, StreamId stream,
                     const std::shared_ptr<const Principal>& principal, const v1::Hello& hello) {
  GROVE_RETURN_IF_ERROR(CheckAdmission(fleet, hello, *principal));
  GROVE_ASSIGN_OR_RETURN(Service service, ParseService(hello, *principal));
  std::map<std::string, std::vector<const v1::Report*>> reports;
  for (const v1::Report& report : hello.executions()) {
    GROVE_RETURN_IF_ERROR(CheckReport(report, *principal));
    if (report.execution_id().starts_with(kQueryPrefix)) continue;
    std::vector<const v1::Report*>& of_tree = reports[report.tree_id()];
    of_tree.push_back(&report);
    if (of_tree.size() > 4 * fleet.limits.actions) {
      return absl::ResourceExhaustedError("the Hello lists too many executions of one tree");
    }
  }

  Executor& executor = fleet.executors.FindOrAdd(fleet, hello.executor_id());
  if (executor.connected()) {
    fleet.environment.Close(executor.stream,
                            absl::AbortedError("this executor has opened a newer stream"));
  }
  Stations::Set concerned = Concerned(fleet, executor);
  executor.principal = principal;
  executor.processes = {hello.process_id()};
  executor.sequence = hello.sequence();
  fleet.executors.Connect(executor, stream, std::move(service));
  executor.RenewLease();
  v1::ExecuteResponse welcome;
  *welcome.mutable_welcome()->mutable_lease() = ToProto(executor.service.lease);
  fleet.environment.Send(stream, welcome);

  concerned.merge(Concerned(fleet, executor));
  for (const auto& entry : reports) concerned.insert(&fleet.stations.FindOrAdd(fleet, entry.first));
  for (Station* station : concerned) {
    station->reconciler().OnHello(executor, reports[station->id()]);
    if (station->mission() != nullptr) station->mission()->Wake();
    station->Settle();
  }
  return absl::OkStatus();
}

absl::Status OnReport(Fleet& fleet, Executor& executor, const v1::Report& report) {
  GROVE_RETURN_IF_ERROR(CheckReport(report, *executor.principal));
  Station& station = fleet.stations.FindOrAdd(fleet, report.tree_id());
  station.reconciler().OnReport(executor, report);
  station.Settle();
  return absl::OkStatus();
}

absl::Status Dispatch(Fleet& fleet, StreamId stream,
                      const std::shared_ptr<const Principal>& principal,
                      const v1::ExecuteRequest& request) {
  Executor* executor = fleet.executors.OnStream(stream);
  if (request.has_hello() != (executor == nullptr)) {
    return absl::InvalidArgumentError("the first message, and no other, must be a Hello");
  }
  if (executor == nullptr) return OnHello(fleet, stream, principal, request.hello());
  if (request.has_report()) return OnReport(fleet, *executor, request.report());
  if (request.has_heartbeat()) {
    executor->sequence = std::max(executor->sequence, request.heartbeat().sequence());
    executor->RenewLease();
    v1::ExecuteResponse answer;
    *answer.mutable_heartbeat() = request.heartbeat();
    fleet.environment.Send(stream, answer);
  }
  return absl::OkStatus();
}

}  // namespace

void OnExecuteMessage(Fleet& fleet, StreamId stream,
                      const std::shared_ptr<const Principal>& principal,
                      const v1::ExecuteRequest& request) {
  const absl::Status status = Dispatch(fleet, stream, principal, request);
  if (status.ok()) return;
  fleet.environment.Close(stream, status);
  OnExecuteClosed(fleet, stream);
}

void OnExecuteClosed(Fleet& fleet, StreamId stream) {
  Executor* executor = fleet.executors.OnStream(stream);
  if (executor == nullptr) return;
  fleet.executors.Disconnect(*executor);
  for (Station* station : Concerned(fleet, *executor)) station->Settle();
}

void LoseExecutor(Fleet& fleet, Executor& executor) {
  if (executor.connected()) {
    fleet.environment.Close(executor.stream,
                            absl::UnavailableError("no heartbeat came within the lease"));
  }
  if (executor.connected() || !executor.stations.empty()) ++fleet.stats.leases_lost;
  fleet.executors.EndLease(executor);
  for (Station* station : Concerned(fleet, executor)) {
    station->reconciler().OnLeaseLost(executor);
    station->Settle();
  }
}

bool HasEnded(const v1::Report& report) {
  return report.state() != v1::Report::RUNNING && report.state() != v1::Report::STOPPING;
}

absl::Status CheckScope(const Principal& principal, const std::string& tree_id) {
  if (principal.Covers(tree_id)) return absl::OkStatus();
  return absl::PermissionDeniedError(
      fmt::format("the token of {} does not cover tree {}", Quote(principal.name), Quote(tree_id)));
}

}  // namespace grove::fleet
