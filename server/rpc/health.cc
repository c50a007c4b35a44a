#include "server/rpc/health.h"

#include "grpc/health/v1/health.pb.h"
#include "server/status_macros.h"

namespace grove::rpc {
namespace {

using grpc::health::v1::HealthCheckRequest;
using grpc::health::v1::HealthCheckResponse;

// Watching health needs no token, so it gets only a small share of the streams.
constexpr size_t kMostHealthWatchers = 64;

bool IsOurs(const HealthCheckRequest& request) {
  return request.service().empty() || request.service() == "grove.v1.TreeService" ||
         request.service() == "grove.v1.RobotService";
}

}  // namespace

class Health::Stream final : public StreamHandler {
 public:
  Stream(Health& health, CallId id) : health_(health), id_(id) {
    if (++health_.streams_ <= kMostHealthWatchers) return;
    health_.outlet_.Finish(id_, absl::ResourceExhaustedError("too many calls watch health"));
  }
  ~Stream() override {
    --health_.streams_;
    health_.watchers_.erase(id_);
  }

  absl::Status OnMessage(Payload& payload) override {
    HealthCheckRequest request;
    GROVE_RETURN_IF_ERROR(payload.ParseInto(request));
    if (IsOurs(request)) {
      health_.watchers_.insert(id_);
      health_.Tell(id_);
    } else {
      HealthCheckResponse response;
      response.set_status(HealthCheckResponse::SERVICE_UNKNOWN);
      health_.outlet_.Send(id_, response);
    }
    return absl::OkStatus();
  }

 private:
  Health& health_;
  const CallId id_;
};

std::map<std::string, Method> Health::Methods() {
  const auto check = [this](const CallInfo& call, Payload& payload) {
    HealthCheckRequest request;
    GROVE_RETURN_IF_ERROR(payload.ParseInto(request));
    if (!IsOurs(request)) return absl::NotFoundError("this server has no such service");
    Tell(call.id);
    return absl::OkStatus();
  };
  const auto watch = [this](const CallInfo& call) {
    return std::make_unique<Stream>(*this, call.id);
  };
  return {{"Check", {.access = server::Access::kPublic, .urgent = true, .unary = check}},
          {"Watch", {.access = server::Access::kPublic, .stream = watch}}};
}

void Health::Set(bool serving) {
  if (std::exchange(serving_, serving) == serving) return;
  for (const CallId id : watchers_) Tell(id);
}

void Health::Tell(CallId id) {
  HealthCheckResponse response;
  response.set_status(serving_ ? HealthCheckResponse::SERVING : HealthCheckResponse::NOT_SERVING);
  outlet_.Send(id, response);
}

}  // namespace grove::rpc
