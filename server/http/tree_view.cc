#include <fmt/core.h>

#include <vector>

#include "absl/strings/escaping.h"
#include "server/fleet/convert.h"
#include "server/fleet/describe.h"
#include "server/fleet/fleet.h"
#include "server/fleet/queries.h"
#include "server/http/views.h"
#include "server/status_macros.h"

namespace grove::server::http {
namespace {

constexpr int kRunsShown = 50;

struct Glimpse {
  v1::Tree tree;
  std::string digest;
  std::string statuses;             // For each node, the digit of its v1::NodeStatus.
  std::vector<std::string> events;  // Serialized.
  google::protobuf::Timestamp now;
  bool store_healthy = true;
};

absl::StatusOr<Glimpse> TakeGlimpse(const fleet::Fleet& fleet, const std::string& id) {
  GROVE_ASSIGN_OR_RETURN(const fleet::Station* station, fleet.stations.FindLoaded(id));
  const fleet::Mission& mission = *station->mission();
  Glimpse glimpse{.digest = mission.definition().source->digest,
                  .events = station->history(),
                  .now = fleet.Wall(fleet.now),
                  .store_healthy = fleet.ledger.health().ok()};
  Summarize(*station, glimpse.tree);
  glimpse.statuses.resize(glimpse.tree.node_count());
  for (fleet::NodeId node = 0; node < glimpse.statuses.size(); ++node) {
    glimpse.statuses[node] = static_cast<char>('0' + fleet::ToProto(mission.tree().shown(node)));
  }
  return glimpse;
}

// Answers a request of the API about one tree.
template <typename Response, typename Request>
absl::StatusOr<std::string> Ask(const Inspector& inspector, const std::string& id,
                                absl::StatusOr<Response> (*query)(const fleet::Fleet&,
                                                                  const Request&),
                                Request request = {}) {
  request.set_tree_id(id);
  GROVE_ASSIGN_OR_RETURN(const Response response, OnLoop(inspector, [&](const fleet::Fleet& fleet) {
                           return query(fleet, request);
                         }));
  return Json(response);
}

}  // namespace

absl::StatusOr<std::string> TreeView(const Inspector& inspector, const Parameters& parameters) {
  const std::string id = parameters.Text("id");
  GROVE_ASSIGN_OR_RETURN(Glimpse glimpse, OnLoop(inspector, [&](const fleet::Fleet& fleet) {
                           return TakeGlimpse(fleet, id);
                         }));
  for (const std::string& event : glimpse.events) glimpse.tree.add_events()->ParseFromString(event);
  v1::ListRunsRequest latest;
  latest.set_page_size(kRunsShown);
  GROVE_ASSIGN_OR_RETURN(const std::string runs, Ask(inspector, id, fleet::ListRuns, latest));
  GROVE_ASSIGN_OR_RETURN(const std::string blackboard, Ask(inspector, id, fleet::GetBlackboard));
  GROVE_ASSIGN_OR_RETURN(const std::string executors, Ask(inspector, id, fleet::ListExecutors));
  return fmt::format(R"({{"now":{},"storeHealthy":{},"source":"{}","statuses":"{}","tree":{},)"
                     R"("runs":{},"blackboard":{},"executors":{}}})",
                     Json(glimpse.now), glimpse.store_healthy,
                     absl::BytesToHexString(glimpse.digest), glimpse.statuses, Json(glimpse.tree),
                     runs, blackboard, executors);
}

absl::StatusOr<std::string> NodesView(const Inspector& inspector, const Parameters& parameters) {
  GROVE_ASSIGN_OR_RETURN(const uint32_t first, parameters.Number("first"));
  v1::GetTreeRequest request;
  request.set_tree_id(parameters.Text("id"));
  request.set_first_node(first);
  std::string digest;
  GROVE_ASSIGN_OR_RETURN(const v1::Tree tree, OnLoop(inspector, [&](const fleet::Fleet& fleet) {
                           const auto station = fleet.stations.FindLoaded(request.tree_id());
                           if (station.ok()) {
                             digest = (*station)->mission()->definition().source->digest;
                           }
                           return GetTree(fleet, request);
                         }));
  return fmt::format(R"({{"source":"{}","tree":{}}})", absl::BytesToHexString(digest), Json(tree));
}

}  // namespace grove::server::http
