#include "grove/client/controller.h"

#include <grpcpp/channel.h>

#include <algorithm>
#include <iostream>
#include <mutex>
#include <optional>
#include <utility>

#include "absl/strings/str_cat.h"
#include "grove/client/internal/dialer.h"
#include "grove/client/internal/durations.h"
#include "grove/client/internal/wire_check.h"
#include "grove/v1/tree_service.grpc.pb.h"

namespace grove {
namespace {

using client_internal::After;
using Stub = v1::TreeService::Stub;

constexpr Duration kDefaultTimeout = std::chrono::seconds(30);

enum class Repeat { kNever, kSafe };

Repeat SafeIf(bool safe) { return safe ? Repeat::kSafe : Repeat::kNever; }

std::chrono::system_clock::time_point GrpcDeadline(Time deadline) {
  return std::chrono::system_clock::now() + (deadline - Clock::now());
}

template <typename Request>
absl::StatusOr<v1::HaltResponse> WarnIfNoneMatched(const char* call, const Request& request,
                                                   absl::StatusOr<v1::HaltResponse> response) {
  // An empty list is all that an older server says.
  if (response.ok() && (response->matched_nothing() || response->trees().empty())) {
    response->set_matched_nothing(true);
    std::cerr << absl::StrCat("grove: ", call, " of ",
                              client_internal::Quoted(request.tree_id() + request.selector()),
                              " matched no loaded tree, so it stopped no robot\n");
  }
  return response;
}

struct Line {
  explicit Line(const client_internal::Dialer& dialer)
      : channel(dialer.NewChannel(client_internal::Dialer::Keepalive::kOn)), stub(channel) {}

  const std::shared_ptr<grpc::Channel> channel;
  Stub stub;
};

}  // namespace

class Controller::Impl {
 public:
  explicit Impl(client_internal::Dialer dialer)
      : dialer_(std::move(dialer)), line_(std::make_shared<Line>(dialer_)) {}

  template <typename Request, typename Response>
  absl::StatusOr<Response> Call(grpc::Status (Stub::*method)(grpc::ClientContext*, const Request&,
                                                             Response*),
                                const Request& request, const CallOptions& call, Repeat repeat) {
    Duration timeout = kDefaultTimeout;
    if constexpr (requires { request.wait(); }) {
      timeout += std::max(Duration::zero(), client_internal::FromProto(request.wait()));
    }
    Response response;
    absl::Status status = Invoke(After(Clock::now(), call.timeout.value_or(timeout)), call.stop,
                                 repeat, [&](Stub& stub, grpc::ClientContext& context) {
                                   return (stub.*method)(&context, request, &response);
                                 });
    if (!status.ok()) return status;
    return response;
  }

  absl::Status Watch(const v1::WatchRequest& request,
                     const std::function<bool(const v1::WatchResponse&)>& on_response,
                     const CallOptions& call) {
    const Time deadline = call.timeout ? After(Clock::now(), *call.timeout) : Time::max();
    return Invoke(
        deadline, call.stop, Repeat::kNever, [&](Stub& stub, grpc::ClientContext& context) {
          const auto reader = stub.Watch(&context, request);
          v1::WatchResponse response;
          bool wanted = true;
          while (wanted && reader->Read(&response)) {
            // An empty message only keeps proxies from closing the stream.
            if (response.ByteSizeLong() > 0) wanted = on_response(response);
          }
          if (!wanted) context.TryCancel();
          grpc::Status status = reader->Finish();
          if (!wanted) return grpc::Status::OK;
          return status.ok() ? grpc::Status(grpc::UNAVAILABLE, "it ended the stream") : status;
        });
  }

 private:
  struct Dialing {
    std::shared_ptr<Line> line;
    grpc_connectivity_state state;
  };

  absl::Status Invoke(Time deadline, const std::stop_token& stop, Repeat repeat,
                      const std::function<grpc::Status(Stub&, grpc::ClientContext&)>& send) {
    while (true) {
      const Dialing dialing = AwaitConnection(deadline, stop);
      const bool connected = dialing.state == GRPC_CHANNEL_READY;
      grpc::ClientContext context;
      dialer_.Authorize(context);
      // With no connection the call fails at once, and with the reason, given a moment to do so.
      const Time least = Clock::now() + client_internal::kMinReconnectDelay;
      if (!connected) {
        context.set_deadline(GrpcDeadline(least));
      } else if (deadline != Time::max()) {
        context.set_deadline(GrpcDeadline(deadline));
      }
      const std::stop_callback cancel(stop, [&context] { context.TryCancel(); });
      if (stop.stop_requested()) return absl::CancelledError("the call was cancelled");
      grpc::Status status = send(dialing.line->stub, context);
      if (!connected && status.error_code() == grpc::DEADLINE_EXCEEDED) {
        status = grpc::Status(grpc::UNAVAILABLE, "it does not answer");
      }
      if (status.error_code() == grpc::CANCELLED && stop.stop_requested()) {
        return absl::CancelledError("the call was cancelled");
      }
      absl::Status result = dialer_.Explain(status);
      // An idle channel learns that its connection has broken only by using it.
      if (!absl::IsUnavailable(result) || !connected ||
          std::exchange(repeat, Repeat::kNever) == Repeat::kNever) {
        return result;
      }
    }
  }

  Dialing AwaitConnection(Time deadline, const std::stop_token& stop) {
    deadline = std::min(deadline, After(Clock::now(), dialer_.options().connect_timeout));
    Dialing dialing = Dial();
    while (dialing.state != GRPC_CHANNEL_READY && !stop.stop_requested()) {
      dialing.line->channel->WaitForStateChange(
          dialing.state,
          GrpcDeadline(std::min(deadline, Clock::now() + client_internal::kMinReconnectDelay)));
      // Not dialled again at the end, so that the line which failed gives the reason.
      if (Clock::now() >= deadline) break;
      dialing = Dial();
    }
    return dialing;
  }

  // Replaces a line that has had its time to connect.
  Dialing Dial() {
    const std::lock_guard lock(mutex_);
    const grpc_connectivity_state state = line_->channel->GetState(/*try_to_connect=*/true);
    if (state == GRPC_CHANNEL_READY) {
      redial_at_.reset();
      return {line_, state};
    }
    const Time now = Clock::now();
    if (redial_at_ && now < *redial_at_) return {line_, state};
    if (redial_at_) line_ = std::make_shared<Line>(dialer_);
    redial_at_ = After(now, dialer_.attempt_time());
    return {line_, line_->channel->GetState(/*try_to_connect=*/true)};
  }

  const client_internal::Dialer dialer_;
  std::mutex mutex_;
  std::shared_ptr<Line> line_;
  std::optional<Time> redial_at_;  // Set while the line is not connected.
};

absl::StatusOr<Controller> Controller::Connect(const ConnectionOptions& options) {
  absl::StatusOr<client_internal::Dialer> dialer = client_internal::Dialer::Create(options);
  if (!dialer.ok()) return dialer.status();
  return Controller(std::make_shared<Impl>(*std::move(dialer)));
}

Controller::Controller(std::shared_ptr<Impl> impl) : impl_(std::move(impl)) {}

absl::StatusOr<v1::LoadTreeResponse> Controller::LoadTree(const v1::LoadTreeRequest& request,
                                                          const CallOptions& call) const {
  // These leave alone a tree that already is as they ask.
  const bool converges = !request.replace() || request.when_idle() || !request.revision().empty();
  return impl_->Call(
      &Stub::LoadTree, request, call,
      SafeIf(!request.selector().empty() || (!request.tree_id().empty() && converges)));
}

absl::StatusOr<v1::TickResponse> Controller::Tick(const v1::TickRequest& request,
                                                  const CallOptions& call) const {
  return impl_->Call(&Stub::Tick, request, call, SafeIf(!request.run_id().empty()));
}

absl::StatusOr<v1::HaltResponse> Controller::Halt(const v1::HaltRequest& request,
                                                  const CallOptions& call) const {
  return WarnIfNoneMatched("Halt", request, impl_->Call(&Stub::Halt, request, call, Repeat::kSafe));
}

absl::StatusOr<v1::SetBlackboardResponse> Controller::SetBlackboard(
    const v1::SetBlackboardRequest& request, const CallOptions& call) const {
  return impl_->Call(&Stub::SetBlackboard, request, call, SafeIf(!request.has_ttl()));
}

absl::StatusOr<v1::GetBlackboardResponse> Controller::GetBlackboard(
    const v1::GetBlackboardRequest& request, const CallOptions& call) const {
  return impl_->Call(&Stub::GetBlackboard, request, call, Repeat::kSafe);
}

absl::StatusOr<v1::Tree> Controller::GetTree(const v1::GetTreeRequest& request,
                                             const CallOptions& call) const {
  return impl_->Call(&Stub::GetTree, request, call, Repeat::kSafe);
}

absl::StatusOr<v1::ListTreesResponse> Controller::ListTrees(const v1::ListTreesRequest& request,
                                                            const CallOptions& call) const {
  return impl_->Call(&Stub::ListTrees, request, call, Repeat::kSafe);
}

absl::StatusOr<v1::HaltResponse> Controller::UnloadTree(const v1::UnloadTreeRequest& request,
                                                        const CallOptions& call) const {
  return impl_->Call(&Stub::UnloadTree, request, call, Repeat::kNever);
}

absl::StatusOr<v1::ValidateTreeResponse> Controller::ValidateTree(
    const v1::ValidateTreeRequest& request, const CallOptions& call) const {
  return impl_->Call(&Stub::ValidateTree, request, call, Repeat::kSafe);
}

absl::StatusOr<v1::ListExecutorsResponse> Controller::ListExecutors(
    const v1::ListExecutorsRequest& request, const CallOptions& call) const {
  return impl_->Call(&Stub::ListExecutors, request, call, Repeat::kSafe);
}

absl::StatusOr<v1::RunRecord> Controller::Run(const v1::RunRequest& request,
                                              const CallOptions& call) const {
  return impl_->Call(&Stub::Run, request, call, SafeIf(!request.run_id().empty()));
}

absl::StatusOr<v1::RunRecord> Controller::GetRun(const v1::GetRunRequest& request,
                                                 const CallOptions& call) const {
  return impl_->Call(&Stub::GetRun, request, call, Repeat::kSafe);
}

absl::StatusOr<v1::ListRunsResponse> Controller::ListRuns(const v1::ListRunsRequest& request,
                                                          const CallOptions& call) const {
  return impl_->Call(&Stub::ListRuns, request, call, Repeat::kSafe);
}

absl::StatusOr<v1::HaltResponse> Controller::Pause(const v1::PauseRequest& request,
                                                   const CallOptions& call) const {
  return WarnIfNoneMatched("Pause", request,
                           impl_->Call(&Stub::Pause, request, call, Repeat::kSafe));
}

absl::StatusOr<v1::ResumeResponse> Controller::Resume(const v1::ResumeRequest& request,
                                                      const CallOptions& call) const {
  return impl_->Call(&Stub::Resume, request, call, Repeat::kNever);
}

absl::StatusOr<v1::ListHoldsResponse> Controller::ListHolds(const v1::ListHoldsRequest& request,
                                                            const CallOptions& call) const {
  return impl_->Call(&Stub::ListHolds, request, call, Repeat::kSafe);
}

absl::StatusOr<v1::ResolveResponse> Controller::Resolve(const v1::ResolveRequest& request,
                                                        const CallOptions& call) const {
  return impl_->Call(&Stub::Resolve, request, call, Repeat::kNever);
}

absl::StatusOr<v1::BatchTickResponse> Controller::BatchTick(const v1::BatchTickRequest& request,
                                                            const CallOptions& call) const {
  return impl_->Call(&Stub::BatchTick, request, call, Repeat::kNever);
}

absl::StatusOr<v1::ListEventsResponse> Controller::ListEvents(const v1::ListEventsRequest& request,
                                                              const CallOptions& call) const {
  return impl_->Call(&Stub::ListEvents, request, call, Repeat::kSafe);
}

absl::StatusOr<v1::SetLabelsResponse> Controller::SetLabels(const v1::SetLabelsRequest& request,
                                                            const CallOptions& call) const {
  return impl_->Call(&Stub::SetLabels, request, call, SafeIf(request.selector().empty()));
}

absl::StatusOr<v1::ListRevisionsResponse> Controller::ListRevisions(
    const v1::ListRevisionsRequest& request, const CallOptions& call) const {
  return impl_->Call(&Stub::ListRevisions, request, call, Repeat::kSafe);
}

absl::StatusOr<v1::Revision> Controller::GetRevision(const v1::GetRevisionRequest& request,
                                                     const CallOptions& call) const {
  return impl_->Call(&Stub::GetRevision, request, call, Repeat::kSafe);
}

absl::StatusOr<v1::ListResourcesResponse> Controller::ListResources(
    const v1::ListResourcesRequest& request, const CallOptions& call) const {
  return impl_->Call(&Stub::ListResources, request, call, Repeat::kSafe);
}

absl::StatusOr<v1::Resource> Controller::SetResource(const v1::SetResourceRequest& request,
                                                     const CallOptions& call) const {
  return impl_->Call(&Stub::SetResource, request, call, Repeat::kSafe);
}

absl::StatusOr<v1::Resource> Controller::Release(const v1::ReleaseRequest& request,
                                                 const CallOptions& call) const {
  return impl_->Call(&Stub::Release, request, call, Repeat::kNever);
}

absl::Status Controller::Watch(const v1::WatchRequest& request,
                               const std::function<bool(const v1::WatchResponse&)>& on_response,
                               const CallOptions& call) const {
  return impl_->Watch(request, on_response, call);
}

}  // namespace grove
