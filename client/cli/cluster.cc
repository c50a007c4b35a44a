// `grove fleets` and `grove servers`.

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "client/cli/session.h"
#include "client/cli/terminal.h"

namespace grove::cli {
namespace {

std::string RenderFleets(const v1::ListFleetsResponse& reply) {
  std::vector<Row> rows;
  for (const v1::FleetInfo& fleet : reply.fleets()) {
    const bool owned = !fleet.server_id().empty() || !fleet.server_address().empty();
    rows.push_back({{fleet.name()},
                    owned ? Cell{fleet.server_address()} : Cell{"(none)", Style::kRed},
                    {fleet.epoch() == 0 ? "" : absl::StrCat(fleet.epoch()), Style::kDim}});
  }
  return Table({"FLEET", "OWNER", "EPOCH"}, std::move(rows), "no fleets");
}

std::string RenderServers(const v1::ListServersResponse& reply) {
  std::vector<Row> rows;
  for (const v1::ServerInfo& server : reply.servers()) {
    rows.push_back(
        {{server.address() + (server.answered() ? " (answered)" : "")},
         server.draining() ? Cell{"stopping", Style::kYellow} : Cell{"up", Style::kGreen},
         {server.version()},
         {server.server_id(), Style::kDim},
         {absl::StrJoin(server.fleets(), ",")}});
  }
  return Table({"SERVER", "STATE", "VERSION", "ID", "FLEETS"}, std::move(rows), "no servers");
}

}  // namespace

absl::StatusOr<ExitCode> Fleets(const Session& session, const Arguments& /*arguments*/) {
  return session.Show(session.server().ListFleets({}, session.call()), RenderFleets);
}

absl::StatusOr<ExitCode> Servers(const Session& session, const Arguments& /*arguments*/) {
  return session.Show(session.server().ListServers({}, session.call()), RenderServers);
}

}  // namespace grove::cli
