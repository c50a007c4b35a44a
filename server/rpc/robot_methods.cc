#include <optional>

#include "server/rpc/services.h"

namespace grove::rpc {
namespace {

// Parses a robot's messages, the large ones on another thread, and has them handled in order.
template <typename Request>
class RobotStream : public StreamHandler {
 public:
  RobotStream(Backend& backend, const CallInfo& call)
      : backend_(backend), caller_{call.id, call.identity->principal} {}

  absl::Status OnMessage(Payload& payload) final {
    if (payload.size() <= kLargestParsedOnLoop) {
      GROVE_RETURN_IF_ERROR(payload.ParseInto(small_));
      return Continue();
    }
    work_ = Work::kAway;
    large_ = std::make_shared<Large>();
    backend_.robots_parser.Post(
        [&backend = backend_, id = caller_.id, large = large_, bytes = payload.Copy()] {
          large->status = large->Parse(backend.fleet, bytes);
          backend.post([&backend, id] { backend.outlet.Recall(id); });
        });
    return absl::OkStatus();
  }

  Work work() const final { return work_; }

  absl::Status Continue() final {
    if (large_ != nullptr) GROVE_RETURN_IF_ERROR(large_->status);
    caller_.parsed = large_ != nullptr ? large_->values.get() : nullptr;
    work_ = Handle(large_ != nullptr ? large_->request : small_);
    if (work_ != Work::kDone) return absl::OkStatus();
    if (large_ != nullptr) backend_.robots_parser.Post([done = std::move(large_)] {});
    small_ = {};
    return absl::OkStatus();
  }

 protected:
  // Called again with the same request for as long as it returns kPartly.
  virtual Work Handle(const Request& request) = 0;

  Backend& backend_;
  fleet::Caller caller_;

 private:
  struct Large : ParsedAhead<Request> {
    absl::Status status;
  };

  Work work_ = Work::kDone;
  Request small_;
  std::shared_ptr<Large> large_;
};

class FeedStream final : public RobotStream<v1::FeedRequest> {
 public:
  using RobotStream::RobotStream;
  ~FeedStream() override { backend_.fleet.OnFeedClosed(caller_.id); }

 private:
  Work Handle(const v1::FeedRequest& request) override {
    const std::optional<int> next = backend_.fleet.OnFeedMessage(request, caller_, next_reading_);
    next_reading_ = next.value_or(0);
    return next ? Work::kPartly : Work::kDone;
  }

  int next_reading_ = 0;
};

class ExecuteStream final : public RobotStream<v1::ExecuteRequest> {
 public:
  using RobotStream::RobotStream;
  ~ExecuteStream() override { backend_.fleet.OnExecuteClosed(caller_.id); }

  void OnDrained() override { backend_.fleet.OnExecuteDrained(caller_.id); }

 private:
  Work Handle(const v1::ExecuteRequest& request) override {
    backend_.fleet.OnExecuteMessage(request, caller_);
    return Work::kDone;
  }
};

}  // namespace

FleetMethods RobotMethods() {
  const Method method = {.access = server::Access::kRobot, .max_request_bytes = kLargestRequest};
  return {{"Feed", Streaming<FeedStream>(method)}, {"Execute", Streaming<ExecuteStream>(method)}};
}

}  // namespace grove::rpc
