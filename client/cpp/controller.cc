#include "grove/client/controller.h"

#include <algorithm>
#include <iostream>
#include <utility>

#include "absl/strings/str_cat.h"
#include "grove/client/internal/caller.h"
#include "grove/client/internal/durations.h"
#include "grove/client/internal/wire_check.h"

namespace grove {
namespace {

using client_internal::After;
using client_internal::Line;
using client_internal::Repeat;
using Stub = client_internal::Caller::Stub;

constexpr Duration kDefaultTimeout = std::chrono::seconds(30);

Repeat SafeIf(bool safe) { return safe ? Repeat::kSafe : Repeat::kNever; }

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

}  // namespace

class Controller::Impl {
 public:
  explicit Impl(client_internal::Dialer dialer) : caller_(std::move(dialer)) {}

  template <typename Request, typename Response>
  absl::StatusOr<Response> Call(grpc::Status (Stub::*method)(grpc::ClientContext*, const Request&,
                                                             Response*),
                                const Request& request, const CallOptions& call, Repeat repeat) {
    Duration timeout = kDefaultTimeout;
    if constexpr (requires { request.wait(); }) {
      timeout += std::max(Duration::zero(), client_internal::FromProto(request.wait()));
    }
    Response response;
    absl::Status status =
        caller_.Invoke(After(Clock::now(), call.timeout.value_or(timeout)), call.stop, repeat,
                       [&](Stub& stub, grpc::ClientContext& context, Line::Use& use) {
                         grpc::Status result = (stub.*method)(&context, request, &response);
                         if (result.ok()) use.Heard();
                         return result;
                       });
    if (!status.ok()) return status;
    return response;
  }

  absl::Status Watch(const v1::WatchRequest& request,
                     const std::function<bool(const v1::WatchResponse&)>& on_response,
                     const CallOptions& call) {
    const Time deadline = call.timeout ? After(Clock::now(), *call.timeout) : Time::max();
    return caller_.Invoke(
        deadline, call.stop, Repeat::kUntilFirstMessage,
        [&](Stub& stub, grpc::ClientContext& context, Line::Use& use) {
          const auto reader = stub.Watch(&context, request);
          v1::WatchResponse response;
          bool wanted = true;
          while (wanted && reader->Read(&response)) {
            use.Heard();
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
  client_internal::Caller caller_;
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

absl::StatusOr<v1::GetOutcomesResponse> Controller::GetOutcomes(
    const v1::GetOutcomesRequest& request, const CallOptions& call) const {
  return impl_->Call(&Stub::GetOutcomes, request, call, Repeat::kSafe);
}

absl::StatusOr<v1::Debugging> Controller::SetBreakpoint(const v1::BreakpointRequest& request,
                                                        const CallOptions& call) const {
  return impl_->Call(&Stub::SetBreakpoint, request, call, Repeat::kSafe);
}

absl::StatusOr<v1::Debugging> Controller::ClearBreakpoint(const v1::BreakpointRequest& request,
                                                          const CallOptions& call) const {
  return impl_->Call(&Stub::ClearBreakpoint, request, call, Repeat::kSafe);
}

absl::StatusOr<v1::ListBreakpointsResponse> Controller::ListBreakpoints(
    const v1::ListBreakpointsRequest& request, const CallOptions& call) const {
  return impl_->Call(&Stub::ListBreakpoints, request, call, Repeat::kSafe);
}

absl::StatusOr<v1::Debugging> Controller::Continue(const v1::ContinueRequest& request,
                                                   const CallOptions& call) const {
  // With a `stop_number` a repeat would do no harm, but would report the first one as a refusal.
  return impl_->Call(&Stub::Continue, request, call, Repeat::kNever);
}

absl::StatusOr<v1::ListFleetsResponse> Controller::ListFleets(const v1::ListFleetsRequest& request,
                                                              const CallOptions& call) const {
  return impl_->Call(&Stub::ListFleets, request, call, Repeat::kSafe);
}

absl::StatusOr<v1::ListServersResponse> Controller::ListServers(
    const v1::ListServersRequest& request, const CallOptions& call) const {
  return impl_->Call(&Stub::ListServers, request, call, Repeat::kSafe);
}

absl::Status Controller::Watch(const v1::WatchRequest& request,
                               const std::function<bool(const v1::WatchResponse&)>& on_response,
                               const CallOptions& call) const {
  return impl_->Watch(request, on_response, call);
}

}  // namespace grove
