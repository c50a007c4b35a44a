#include "grpc/health/v1/health.pb.h"
#include "server/rpc/services.h"

namespace grove::rpc {
namespace {

using grpc::health::v1::HealthCheckRequest;
using grpc::health::v1::HealthCheckResponse;

// Watching health needs no token, so it gets only a small share of the streams.
constexpr size_t kMostHealthWatchers = 64;

HealthCheckResponse Health(const Backend& backend) {
  HealthCheckResponse response;
  response.set_status(backend.fleet.store_health().ok() ? HealthCheckResponse::SERVING
                                                        : HealthCheckResponse::NOT_SERVING);
  return response;
}

bool IsOurs(const HealthCheckRequest& request) {
  return request.service().empty() || request.service() == "grove.v1.TreeService" ||
         request.service() == "grove.v1.RobotService";
}

class HealthStream final : public StreamHandler {
 public:
  HealthStream(Backend& backend, const CallInfo& call) : backend_(backend), id_(call.id) {
    if (++backend_.health_streams <= kMostHealthWatchers) return;
    backend_.outlet.Finish(id_, absl::ResourceExhaustedError("too many calls watch health"));
  }
  ~HealthStream() override {
    --backend_.health_streams;
    backend_.health_watchers.erase(id_);
  }

  absl::Status OnMessage(Payload& payload) override {
    HealthCheckRequest request;
    GROVE_RETURN_IF_ERROR(payload.ParseInto(request));
    HealthCheckResponse response = Health(backend_);
    if (IsOurs(request)) {
      backend_.health_watchers.insert(id_);
    } else {
      response.set_status(HealthCheckResponse::SERVICE_UNKNOWN);
    }
    backend_.outlet.Send(id_, response);
    return absl::OkStatus();
  }

 private:
  Backend& backend_;
  const CallId id_;
};

}  // namespace

const google::protobuf::ServiceDescriptor& HealthService() {
  return *HealthCheckRequest::descriptor()->file()->service(0);
}

std::map<std::string, Method> HealthMethods(Backend& backend) {
  const auto check = [&backend](const CallInfo& call, Payload& payload) {
    HealthCheckRequest request;
    GROVE_RETURN_IF_ERROR(payload.ParseInto(request));
    if (!IsOurs(request)) return absl::NotFoundError("this server has no such service");
    backend.outlet.Send(call.id, Health(backend));
    return absl::OkStatus();
  };
  return {{"Check", {.access = server::Access::kPublic, .urgent = true, .unary = check}},
          {"Watch", Streaming<HealthStream>(backend, {.access = server::Access::kPublic})}};
}

void NotifyHealthWatchers(Backend& backend) {
  for (const CallId id : backend.health_watchers) backend.outlet.Send(id, Health(backend));
}

}  // namespace grove::rpc
