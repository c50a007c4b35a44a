#include "server/fleet/api/debugging.h"

#include <fmt/format.h>

#include <algorithm>

#include "server/fleet/api/describe.h"
#include "server/fleet/base/text.h"

namespace grove::fleet::api {
namespace {

using Nodes = std::vector<NodeId>;  // Sorted.

constexpr size_t kMostBreakpoints = 256;

absl::StatusOr<Station*> FindDebuggable(const State& state, const std::string& tree_id,
                                        const std::string& revision = {}) {
  GROVE_ASSIGN_OR_RETURN(Station * station, state.stations.FindLoaded(tree_id));
  const Source& source = *station->mission()->definition().source;
  if (!source.flaw.empty()) return absl::FailedPreconditionError(source.flaw);
  if (revision.empty() || revision == source.revision()) return station;
  return absl::FailedPreconditionError(fmt::format(
      "tree {} has revision {}, not {}", Quote(tree_id), source.revision(), Quote(revision)));
}

absl::StatusOr<Nodes> NodesNamed(const engine::Program& program,
                                 const v1::BreakpointRequest& request) {
  if (request.has_node_id() == !request.node().empty()) {
    return absl::InvalidArgumentError("give one of node_id and node");
  }
  if (request.has_node_id()) {
    if (request.node_id() < program.node_count()) return Nodes{request.node_id()};
    return absl::NotFoundError(fmt::format("tree {} has no node {}; its last is {}",
                                           Quote(request.tree_id()), request.node_id(),
                                           program.node_count() - 1));
  }
  Nodes by_name;
  Nodes by_type;
  for (NodeId node = 0; node < program.node_count(); ++node) {
    const engine::NodeInfo info = program.node(node);
    if (info.name == request.node()) by_name.push_back(node);
    if (info.type == request.node()) by_type.push_back(node);
  }
  if (!by_name.empty() || !by_type.empty()) return by_name.empty() ? by_type : by_name;
  return absl::NotFoundError(fmt::format("tree {} has no node with the name or type {}",
                                         Quote(request.tree_id()), Quote(request.node())));
}

void ReplyWithDebugging(State& state, const Station& station, const Reply<v1::Debugging>& reply) {
  v1::Debugging response;
  DescribeDebugging(station, response);
  ReplyWhenStored(state, station.ticket(), std::move(response), reply);
}

// `named` is empty for all.
void ChangeBreakpoints(Station& station, Nodes breakpoints, const char* method, const Nodes& named,
                       const Caller& caller) {
  const Mission& mission = *station.mission();
  if (breakpoints == mission.debugging().breakpoints) return;
  Station::Edit edit(station);
  edit.Record({method, caller, {}}, named.empty() ? "all" : NodeName(mission.program(), named[0]));
  edit.mission().SetBreakpoints(std::move(breakpoints));
}

}  // namespace

absl::Status SetBreakpoint(State& state, const v1::BreakpointRequest& request, const Caller& caller,
                           const Reply<v1::Debugging>& reply) {
  GROVE_ASSIGN_OR_RETURN(Station * station,
                         FindDebuggable(state, request.tree_id(), request.revision()));
  GROVE_ASSIGN_OR_RETURN(const Nodes named, NodesNamed(station->mission()->program(), request));
  const Nodes& old = station->mission()->debugging().breakpoints;
  Nodes all;
  std::set_union(old.begin(), old.end(), named.begin(), named.end(), std::back_inserter(all));
  if (all.size() > kMostBreakpoints) {
    return absl::ResourceExhaustedError(fmt::format(
        "the tree would have {} breakpoints; the limit is {}", all.size(), kMostBreakpoints));
  }
  ChangeBreakpoints(*station, std::move(all), "SetBreakpoint", named, caller);
  ReplyWithDebugging(state, *station, reply);
  return absl::OkStatus();
}

absl::Status ClearBreakpoint(State& state, const v1::BreakpointRequest& request,
                             const Caller& caller, const Reply<v1::Debugging>& reply) {
  GROVE_ASSIGN_OR_RETURN(Station * station,
                         FindDebuggable(state, request.tree_id(), request.revision()));
  Nodes named;
  Nodes left;
  if (request.has_node_id() || !request.node().empty()) {
    GROVE_ASSIGN_OR_RETURN(named, NodesNamed(station->mission()->program(), request));
    const Nodes& old = station->mission()->debugging().breakpoints;
    std::set_difference(old.begin(), old.end(), named.begin(), named.end(),
                        std::back_inserter(left));
  }
  ChangeBreakpoints(*station, std::move(left), "ClearBreakpoint", named, caller);
  ReplyWithDebugging(state, *station, reply);
  return absl::OkStatus();
}

absl::Status Continue(State& state, const v1::ContinueRequest& request, const Caller& caller,
                      const Reply<v1::Debugging>& reply) {
  GROVE_ASSIGN_OR_RETURN(Station * station, FindDebuggable(state, request.tree_id()));
  const Mission& mission = *station->mission();
  if (request.stop_number() != 0 &&
      (!mission.stopped() || request.stop_number() != mission.debugging().stops)) {
    return absl::FailedPreconditionError(
        fmt::format("tree {} is not at stop {}: it has moved on; GetTree shows where it is",
                    Quote(station->id()), request.stop_number()));
  }
  if (!request.step() && mission.debugging().mode == engine::Debugging::Mode::kFree) {
    return absl::FailedPreconditionError(
        fmt::format("tree {} has not stopped at a breakpoint", Quote(station->id())));
  }
  GROVE_RETURN_IF_ERROR(state.commons.ledger.health());
  {
    Station::Edit edit(*station);
    edit.Record({"Continue", caller, {}}, request.step() ? "one step" : "");
    edit.mission().Continue(request.step());
  }
  ReplyWithDebugging(state, *station, reply);
  return absl::OkStatus();
}

absl::StatusOr<v1::ListBreakpointsResponse> ListBreakpoints(
    const State& state, const v1::ListBreakpointsRequest& request) {
  const bool all = request.tree_id().empty() && request.selector().empty();
  GROVE_ASSIGN_OR_RETURN(const Target target,
                         Target::Parse(request.tree_id(), all ? "*" : request.selector()));
  v1::ListBreakpointsResponse response;
  const auto add = [&](const Station& station) -> size_t {
    if (station.mission() == nullptr || !station.mission()->debugging().can_stop()) return 0;
    v1::Debugging& entry = *response.add_trees();
    DescribeDebugging(station, entry);
    return entry.ByteSizeLong();
  };
  if (target.tree_id.empty()) {
    GROVE_ASSIGN_OR_RETURN(
        *response.mutable_next_page_token(),
        FillPage(state, target.selector, request.page_size(), request.page_token(), add));
  } else {
    GROVE_ASSIGN_OR_RETURN(const Station* station, state.stations.FindLoaded(target.tree_id));
    add(*station);
  }
  return response;
}

}  // namespace grove::fleet::api
