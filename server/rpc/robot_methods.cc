#include "server/fleet/execute.h"
#include "server/rpc/services.h"

namespace grove::rpc {
namespace {

class FeedStream final : public StreamHandler {
 public:
  FeedStream(Backend& backend, const CallInfo& call) : feeds_(backend.fleet.feeds), id_(call.id) {
    feeds_.Open(id_, call.identity->principal);
  }
  ~FeedStream() override { feeds_.OnClosed(id_); }

  absl::Status OnMessage(Payload& payload) override {
    GROVE_RETURN_IF_ERROR(payload.ParseInto(request_));
    Continue();
    return absl::OkStatus();
  }

  bool busy() const override { return next_reading_.has_value(); }
  void Continue() override {
    next_reading_ = feeds_.OnMessage(id_, request_, next_reading_.value_or(0));
    if (!busy()) request_ = {};
  }

 private:
  fleet::Feeds& feeds_;
  const CallId id_;
  v1::FeedRequest request_;
  std::optional<int> next_reading_;
};

class ExecuteStream final : public StreamHandler {
 public:
  ExecuteStream(Backend& backend, const CallInfo& call) : fleet_(backend.fleet), call_(call) {}
  ~ExecuteStream() override { fleet::OnExecuteClosed(fleet_, call_.id); }

  absl::Status OnMessage(Payload& payload) override {
    v1::ExecuteRequest request;
    GROVE_RETURN_IF_ERROR(payload.ParseInto(request));
    fleet::OnExecuteMessage(fleet_, call_.id, call_.identity->principal, request);
    return absl::OkStatus();
  }

 private:
  fleet::Fleet& fleet_;
  const CallInfo call_;
};

}  // namespace

std::map<std::string, Method> RobotMethods(Backend& backend) {
  return {{"Feed", Streaming<FeedStream>(backend, server::Access::kRobot)},
          {"Execute", Streaming<ExecuteStream>(backend, server::Access::kRobot)}};
}

}  // namespace grove::rpc
