#include "server/http/views.h"

#include <fmt/format.h>

#include <algorithm>

namespace grove::server::http {
namespace {

// As two members of a JSON object.
std::string Vitals(const Subject& subject) {
  const auto [now, healthy] = OnLoop(subject.inspector, [](const fleet::Fleet& fleet) {
    return std::pair(fleet.WallNow(), fleet.store_health().ok());
  });
  return fmt::format(R"("now":{},"storeHealthy":{})", Json(now), healthy);
}

absl::StatusOr<std::string> PulseView(const Subject& subject, const Parameters& /*parameters*/) {
  return fmt::format("{{{}}}", Vitals(subject));
}

struct View {
  std::string_view path;
  absl::StatusOr<std::string> (*render)(const Subject&, const Parameters&);
};

constexpr View kViews[] = {
    {"/internal/fleet", FleetView},      {"/internal/pulse", PulseView},
    {"/internal/tree-ids", TreeIdsView}, {"/internal/tree", TreeView},
    {"/internal/nodes", NodesView},
};

}  // namespace

bool IsView(const std::string& path) { return std::ranges::count(kViews, path, &View::path) > 0; }

absl::StatusOr<std::string> RenderView(const std::string& path, const Subject& subject,
                                       const Parameters& parameters) {
  const View* view = std::ranges::find(kViews, path, &View::path);
  if (view == std::end(kViews)) return absl::NotFoundError("there is no such view");
  return view->render(subject, parameters);
}

std::string UnlessSeen(const Subject& subject, const Parameters& parameters,
                       const std::string& content, absl::FunctionRef<std::string()> members) {
  const std::string digest = std::to_string(std::hash<std::string>()(content));
  return fmt::format(R"({{{},"digest":"{}"{}}})", Vitals(subject), digest,
                     digest == parameters.Text("seen") ? "" : "," + members());
}

}  // namespace grove::server::http
