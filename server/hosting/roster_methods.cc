#include "server/hosting/roster_methods.h"

#include <algorithm>

namespace grove::hosting {
namespace {

v1::ListFleetsResponse ListFleets(const cluster::Standing& standing,
                                  const server::Identity& caller) {
  const store::Roster& roster = standing.roster;
  v1::ListFleetsResponse response;
  for (const store::FleetRow& row : roster.fleets) {
    if (!caller.MayUse(row.name)) continue;
    v1::FleetInfo& fleet = *response.add_fleets();
    fleet.set_name(row.name);
    fleet.set_epoch(row.epoch);
    const auto owner = std::ranges::find(roster.servers, row.owner, &store::ServerRow::id);
    if (owner == roster.servers.end()) continue;
    fleet.set_server_id(owner->id);
    fleet.set_server_address(owner->address);
  }
  return response;
}

v1::ListServersResponse ListServers(const cluster::Standing& standing,
                                    const server::Identity& caller) {
  std::vector<store::ServerRow> rows = standing.roster.servers;
  std::ranges::stable_sort(rows, {}, &store::ServerRow::address);
  v1::ListServersResponse response;
  for (const store::ServerRow& row : rows) {
    v1::ServerInfo& server = *response.add_servers();
    server.set_server_id(row.id);
    server.set_address(row.address);
    server.set_version(row.version);
    server.set_draining(row.draining);
    server.set_answered(row.id == standing.server_id);
    for (const store::FleetRow& fleet : standing.roster.fleets) {
      if (fleet.owner == row.id && caller.MayUse(fleet.name)) server.add_fleets(fleet.name);
    }
  }
  return response;
}

template <typename Response>
rpc::Method FromRoster(const Residents& residents, rpc::Outlet& outlet,
                       Response (*list)(const cluster::Standing&, const server::Identity&)) {
  return {.access = server::Access::kRead,
          .unary = [&residents, &outlet, list](const rpc::CallInfo& call, rpc::Payload&) {
            if (!residents.news().lease->Holds()) return NoDatabase();
            outlet.Send(call.id, list(residents.news().standing, *call.identity));
            return absl::OkStatus();
          }};
}

}  // namespace

void AddRosterMethods(const Residents& residents, rpc::Outlet& outlet,
                      std::map<std::string, rpc::Method>& methods) {
  methods["ListFleets"] = FromRoster(residents, outlet, ListFleets);
  methods["ListServers"] = FromRoster(residents, outlet, ListServers);
}

}  // namespace grove::hosting
