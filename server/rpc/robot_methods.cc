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
    v1::FeedRequest request;
    GROVE_RETURN_IF_ERROR(payload.ParseInto(request));
    feeds_.OnMessage(id_, request);
    return absl::OkStatus();
  }

 private:
  fleet::Feeds& feeds_;
  const CallId id_;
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
