#include "server/http/views.h"
#include "server/rpc/services.h"
#include "server/views.pb.h"

namespace grove::rpc {
namespace {

constexpr size_t kMostViewsWaiting = 256;

absl::Status RenderOffLoop(Backend& backend, const CallInfo& call, Payload& payload) {
  internal::ViewRequest request;
  GROVE_RETURN_IF_ERROR(payload.ParseInto(request));
  if (backend.views_waiting >= kMostViewsWaiting) {
    return Untouched(absl::UnavailableError("too many of the dashboard's views wait their turn"));
  }
  ++backend.views_waiting;
  backend.viewer.Post([&backend, call, request = std::move(request)] {
    absl::StatusOr<std::string> body = absl::DeadlineExceededError("the view came too late");
    if (call.time_left() > fleet::Duration::zero()) {
      const std::multimap<std::string, std::string> query(request.query().begin(),
                                                          request.query().end());
      body =
          server::http::RenderView(request.path(), {backend.inspector, backend.surveys}, {query});
    }
    backend.post([&backend, id = call.id, body = std::move(body)]() mutable {
      --backend.views_waiting;
      if (!body.ok()) return backend.outlet.Finish(id, body.status());
      internal::ViewResponse response;
      response.set_body(*std::move(body));
      backend.outlet.Send(id, response);
    });
  });
  return absl::OkStatus();
}

}  // namespace

FleetMethods ViewMethods() {
  return {{"Render", {.traits = {.access = server::Access::kRead}, .unary = RenderOffLoop}}};
}

}  // namespace grove::rpc
