#include "server/http/views.h"

#include <algorithm>

namespace grove::server::http {
namespace {

struct View {
  std::string_view path;
  absl::StatusOr<std::string> (*render)(const Inspector&, const Parameters&);
};

constexpr View kViews[] = {
    {"/internal/fleet", FleetView},
    {"/internal/tree", TreeView},
    {"/internal/nodes", NodesView},
};

}  // namespace

bool IsView(const std::string& path) { return std::ranges::count(kViews, path, &View::path) > 0; }

absl::StatusOr<std::string> RenderView(const std::string& path, const Inspector& inspector,
                                       const Parameters& parameters) {
  const View* view = std::ranges::find(kViews, path, &View::path);
  if (view == std::end(kViews)) return absl::NotFoundError("there is no such view");
  return view->render(inspector, parameters);
}

}  // namespace grove::server::http
