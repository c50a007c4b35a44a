#include <fmt/format.h>

#include "absl/strings/escaping.h"
#include "server/http/views.h"
#include "server/status_macros.h"

namespace grove::server::http {

absl::StatusOr<std::string> TreeView(const Subject& subject, const Parameters& parameters) {
  const std::string id = parameters.Text("id");
  GROVE_ASSIGN_OR_RETURN(fleet::TreeGlimpse glimpse,
                         OnLoop(subject.inspector, [&](const fleet::Fleet& fleet) {
                           return fleet.Glimpse(id, true);
                         }));
  for (const std::string& event : glimpse.events) {
    if (!glimpse.tree.add_events()->ParseFromString(event)) return absl::InternalError("bad event");
  }
  const std::string content = Bytes(glimpse.tree) + Bytes(glimpse.run) + glimpse.statuses;
  return UnlessSeen(subject, parameters, content, [&] {
    return fmt::format(R"("source":"{}","statuses":"{}","tree":{},"run":{})",
                       absl::BytesToHexString(glimpse.digest), glimpse.statuses, Json(glimpse.tree),
                       Json(glimpse.run));
  });
}

absl::StatusOr<std::string> NodesView(const Subject& subject, const Parameters& parameters) {
  GROVE_ASSIGN_OR_RETURN(const uint32_t first, parameters.Number("first"));
  v1::GetTreeRequest request;
  request.set_tree_id(parameters.Text("id"));
  request.set_first_node(first);
  std::string digest;
  GROVE_ASSIGN_OR_RETURN(const v1::Tree tree,
                         OnLoop(subject.inspector, [&](const fleet::Fleet& fleet) {
                           const auto glimpse = fleet.Glimpse(request.tree_id(), false);
                           if (glimpse.ok()) digest = glimpse->digest;
                           return fleet.GetTree(request);
                         }));
  return fmt::format(R"({{"source":"{}","tree":{}}})", absl::BytesToHexString(digest), Json(tree));
}

}  // namespace grove::server::http
