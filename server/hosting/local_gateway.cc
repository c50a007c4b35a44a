#include "server/hosting/local_gateway.h"

#include <future>

#include "server/http/metrics.h"
#include "server/rpc/wire.h"
#include "server/views.pb.h"

namespace grove::hosting {

absl::Status LocalGateway::Call(const server::Origin& origin,
                                const google::protobuf::MethodDescriptor& method,
                                const google::protobuf::Message& request,
                                google::protobuf::Message& response,
                                std::chrono::milliseconds timeout) {
  using Result = absl::StatusOr<grpc::ByteBuffer>;
  const auto promise = std::make_shared<std::promise<Result>>();
  std::future<Result> future = promise->get_future();
  const rpc::CallInfo::Deadline deadline = std::chrono::system_clock::now() + timeout;
  front_.loop.Post([&board = front_.board, path = rpc::PathOf(method), origin, deadline, promise,
                    bytes = rpc::ToBuffer(request)]() mutable {
    board.CallLocally(path, origin, deadline, bytes,
                      [promise](Result result) { promise->set_value(std::move(result)); });
  });
  if (future.wait_for(timeout) != std::future_status::ready) {
    return absl::DeadlineExceededError("the server has not answered in time");
  }
  GROVE_ASSIGN_OR_RETURN(grpc::ByteBuffer bytes, future.get());
  return rpc::BufferPayload(bytes).ParseInto(response);
}

absl::StatusOr<std::string> LocalGateway::View(
    const server::Origin& origin, const std::string& path,
    const std::multimap<std::string, std::string>& query) {
  constexpr auto kTimeout = std::chrono::seconds(20);
  internal::ViewRequest request;
  request.set_path(path);
  request.mutable_query()->insert(query.begin(), query.end());
  internal::ViewResponse response;
  const auto& render = *internal::ViewRequest::descriptor()->file()->service(0)->method(0);
  GROVE_RETURN_IF_ERROR(Call(origin, render, request, response, kTimeout));
  return std::move(*response.mutable_body());
}

absl::StatusOr<std::string> LocalGateway::Metrics(const server::Origin& origin) {
  GROVE_ASSIGN_OR_RETURN(
      const std::shared_ptr<const server::Identity> caller,
      keyring_.current()->tokens.Authorize(origin.authorization, server::Access::kRead));
  server::http::ServerFigures figures;
  std::map<std::string, std::shared_ptr<Seat>> seats;
  front_.loop.PostAndWait([&] {
    const cluster::Standing& standing = residents_.news().standing;
    const std::vector<store::ServerRow>& servers = standing.roster.servers;
    figures = {.calls = front_.board.counts(),
               .overload = front_.board.triage().stats(),
               .serving = residents_.serving(),
               .servers = servers.size(),
               .tenures = residents_.counts().tenures,
               .lapses = residents_.counts().lapses,
               .went_back = standing.losses};
    for (const store::FleetRow& row : standing.roster.fleets) {
      if (standing.tenures.contains(row.name)) {
        ++figures.fleets_here;
      } else if (std::ranges::find(servers, row.owner, &store::ServerRow::id) != servers.end()) {
        ++figures.fleets_elsewhere;
      } else {
        ++figures.fleets_unowned;
      }
    }
    seats = residents_.Seats();
  });
  std::map<std::string, server::Inspector> fleets;
  for (const auto& entry : seats) {
    if (!caller->MayUse(entry.first)) continue;
    fleets[entry.first] = [&](server::Inspection inspection) { entry.second->Inspect(inspection); };
  }
  return server::http::Metrics(figures, fleets);
}

}  // namespace grove::hosting
