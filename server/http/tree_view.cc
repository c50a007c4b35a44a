#include <fmt/core.h>

#include <vector>

#include "absl/strings/escaping.h"
#include "server/http/views.h"
#include "server/status_macros.h"

namespace grove::server::http {
namespace {

constexpr int kRunsShown = 50;

// Answers a request of the API about one tree. One that has been unloaded has nothing.
template <typename Response, typename Request>
std::string Ask(const Inspector& inspector, const std::string& id,
                absl::StatusOr<Response> (fleet::Fleet::*query)(const Request&) const,
                Request request = {}) {
  request.set_tree_id(id);
  return Json(OnLoop(inspector, [&](const fleet::Fleet& fleet) {
                return (fleet.*query)(request);
              }).value_or(Response()));
}

}  // namespace

absl::StatusOr<std::string> TreeView(const Inspector& inspector, const Parameters& parameters) {
  const std::string id = parameters.Text("id");
  google::protobuf::Timestamp now;
  bool store_healthy = true;
  GROVE_ASSIGN_OR_RETURN(fleet::TreeGlimpse glimpse,
                         OnLoop(inspector, [&](const fleet::Fleet& fleet) {
                           now = fleet.WallNow();
                           store_healthy = fleet.store_health().ok();
                           return fleet.Glimpse(id, true);
                         }));
  for (const std::string& event : glimpse.events) glimpse.tree.add_events()->ParseFromString(event);
  v1::ListRunsRequest latest;
  latest.set_page_size(kRunsShown);
  const std::string runs = Ask(inspector, id, &fleet::Fleet::ListRuns, latest);
  const std::string blackboard = Ask(inspector, id, &fleet::Fleet::GetBlackboard);
  const std::string executors = Ask(inspector, id, &fleet::Fleet::ListExecutors);
  return fmt::format(R"({{"now":{},"storeHealthy":{},"source":"{}","statuses":"{}","tree":{},)"
                     R"("runs":{},"blackboard":{},"executors":{}}})",
                     Json(now), store_healthy, absl::BytesToHexString(glimpse.digest),
                     glimpse.statuses, Json(glimpse.tree), runs, blackboard, executors);
}

absl::StatusOr<std::string> NodesView(const Inspector& inspector, const Parameters& parameters) {
  GROVE_ASSIGN_OR_RETURN(const uint32_t first, parameters.Number("first"));
  v1::GetTreeRequest request;
  request.set_tree_id(parameters.Text("id"));
  request.set_first_node(first);
  std::string digest;
  GROVE_ASSIGN_OR_RETURN(const v1::Tree tree, OnLoop(inspector, [&](const fleet::Fleet& fleet) {
                           const auto glimpse = fleet.Glimpse(request.tree_id(), false);
                           if (glimpse.ok()) digest = glimpse->digest;
                           return fleet.GetTree(request);
                         }));
  return fmt::format(R"({{"source":"{}","tree":{}}})", absl::BytesToHexString(digest), Json(tree));
}

}  // namespace grove::server::http
