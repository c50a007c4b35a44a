#include <array>
#include <optional>

#include "server/rpc/services.h"

namespace grove::rpc {
namespace {

// Parses a robot's messages, the large ones on another thread, and has them handled in order.
template <typename Request>
class RobotStream : public StreamHandler {
 public:
  RobotStream(Backend& backend, const CallInfo& call)
      : backend_(backend), caller_{call.id, call.identity->principal} {
    ++backend_.robot_streams;
  }
  ~RobotStream() override { --backend_.robot_streams; }

  absl::Status OnMessage(Payload& payload) final {
    if (payload.size() <= kLargestParsedOnLoop) return HandleSmall(payload);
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
    GROVE_RETURN_IF_ERROR(large_->status);
    caller_.parsed = large_->values.get();
    work_ = Handle(large_->request);
    caller_.parsed = nullptr;
    if (work_ == Work::kDone) backend_.robots_parser.Post([done = std::move(large_)] {});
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

  absl::Status HandleSmall(Payload& payload) {
    alignas(std::max_align_t) std::array<char, 4096> block;
    google::protobuf::Arena arena(block.data(), block.size());
    Request& request = *Request::default_instance().New(&arena);
    GROVE_RETURN_IF_ERROR(payload.ParseInto(request));
    work_ = Handle(request);
    if (work_ == Work::kDone) return absl::OkStatus();
    large_ = std::make_shared<Large>();
    large_->request = request;
    return absl::OkStatus();
  }

  Work work_ = Work::kDone;
  std::shared_ptr<Large> large_;  // A message that takes more than one turn.
};

class FeedStream final : public RobotStream<v1::FeedRequest> {
 public:
  using RobotStream::RobotStream;
  ~FeedStream() override { backend_.fleet.OnFeedClosed(caller_.id); }

 private:
  Work Handle(const v1::FeedRequest& request) override {
    const std::optional<int> next = backend_.fleet.OnFeedMessage(request, caller_, next_reading_);
    next_reading_ = next.value_or(0);
    if (request.messages_saved() > 0) CountSaved(request.messages_saved());
    return next ? Work::kPartly : Work::kDone;
  }

  // Within limits, so that no one stream can make the server seem full.
  void CountSaved(uint32_t messages) {
    constexpr uint32_t kMostSaved = 16;
    if (backend_.fleet.now() < next_count_) return;
    next_count_ = backend_.fleet.now() + std::chrono::milliseconds(100);
    backend_.pacing.messages_saved += std::min(messages, kMostSaved);
  }

  int next_reading_ = 0;
  fleet::Time next_count_ = fleet::Time::min();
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

using ApplicantKind = Governor::Applicant::Kind;

// A message that does not parse is refused by its handler.
Governor::Applicant IntroduceFeeder(Payload& first) {
  v1::FeedRequest request;
  if (first.size() <= kLargestParsedOnLoop) first.ParseInto(request).IgnoreError();
  return {request.feeder_id().empty() ? request.process_id() : request.feeder_id(),
          ApplicantKind::kFeeder};
}

Governor::Applicant IntroduceExecutor(Payload& first) {
  // Only executions make a Hello so large.
  if (first.size() > kLargestParsedOnLoop) return {"", ApplicantKind::kExecutorAtWork};
  v1::ExecuteRequest request;
  first.ParseInto(request).IgnoreError();
  const v1::Hello& hello = request.hello();
  return {hello.executor_id(),
          hello.executions().empty() ? ApplicantKind::kExecutor : ApplicantKind::kExecutorAtWork};
}

}  // namespace

FleetMethods RobotMethods() {
  const auto traits = [](Governor::Applicant (*introduce)(Payload&)) {
    return Method{.access = server::Access::kRobot,
                  .max_request_bytes = kLargestRequest,
                  .introduce = introduce};
  };
  return {{"Feed", Streaming<FeedStream>(traits(IntroduceFeeder))},
          {"Execute", Streaming<ExecuteStream>(traits(IntroduceExecutor))}};
}

}  // namespace grove::rpc
