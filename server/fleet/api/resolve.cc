#include "server/fleet/api/resolve.h"

#include "server/fleet/api/sweep.h"

namespace grove::fleet::api {
namespace {

std::vector<std::string> Decisions(const Station& station, const std::string& leaf) {
  std::vector<std::string> ids;
  for (const Execution& execution : station.reconciler().executions()) {
    if (execution.in<phase::Interrupted>() && (leaf.empty() || execution.leaf == leaf)) {
      ids.push_back(execution.id());
    }
  }
  return ids;
}

absl::Status ResolveAll(State& state, const v1::ResolveRequest& request, const PortValues& outputs,
                        const Command& command, const Reply<v1::ResolveResponse>& reply) {
  if (!request.tree_id().empty() || !request.execution_id().empty()) {
    return absl::InvalidArgumentError("with a selector, give no tree_id or execution_id");
  }
  GROVE_ASSIGN_OR_RETURN(const Selector selector, Selector::Parse(request.selector()));
  GROVE_RETURN_IF_ERROR(state.commons.ledger.health());
  // Only those that are open now, which are the ones that the caller can have seen.
  std::vector<Station*> stations;
  std::vector<std::vector<std::string>> decisions;
  for (Station* station : state.stations.ListedMatching(selector)) {
    std::vector<std::string> open = Decisions(*station, request.leaf());
    if (open.empty()) continue;
    stations.push_back(station);
    decisions.push_back(std::move(open));
  }
  const auto response = std::make_shared<v1::ResolveResponse>();
  EditInSlices(
      state, IdsOf(stations),
      [response, outputs, command, outcome = request.outcome(), decisions = std::move(decisions)](
          size_t index, const Station& station, Station::Edit& edit) {
        for (const std::string& id : decisions[index]) {
          if (!edit.Resolve(id, outcome, outputs, command).ok()) continue;
          v1::ResolveResponse::Settled& settled = *response->add_settled();
          settled.set_tree_id(station.id());
          settled.set_execution_id(id);
        }
      },
      [&state, response, reply](Ticket ticket) {
        ReplyWhenStored(state, ticket, std::move(*response), reply);
      });
  return absl::OkStatus();
}

}  // namespace

absl::Status Resolve(State& state, const v1::ResolveRequest& request, const Caller& caller,
                     const Reply<v1::ResolveResponse>& reply) {
  if (request.outcome() == v1::ResolveRequest::OUTCOME_UNSPECIFIED ||
      !v1::ResolveRequest::Outcome_IsValid(request.outcome())) {
    return absl::InvalidArgumentError("outcome must be RETRY, SUCCEEDED or FAILED");
  }
  GROVE_ASSIGN_OR_RETURN(PortValues outputs, ParseValues("outputs", request.outputs(),
                                                         state.context.limits, caller.parsed));
  const Command command("Resolve", caller, request.reason());
  if (!request.selector().empty()) return ResolveAll(state, request, outputs, command, reply);
  if (!request.leaf().empty()) return absl::InvalidArgumentError("leaf requires a selector");
  GROVE_ASSIGN_OR_RETURN(Station * station, state.stations.FindListed(request.tree_id()));
  GROVE_RETURN_IF_ERROR(state.commons.ledger.health());
  v1::ResolveResponse response;
  GROVE_ASSIGN_OR_RETURN(*response.mutable_execution_id(),
                         Station::Edit(*station).Resolve(request.execution_id(), request.outcome(),
                                                         std::move(outputs), command));
  ReplyWhenStored(state, station->ticket(), std::move(response), reply);
  return absl::OkStatus();
}

}  // namespace grove::fleet::api
