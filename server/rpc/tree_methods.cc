#include <array>
#include <utility>

#include "server/rpc/services.h"

namespace grove::rpc {
namespace {

using server::Access;

using fleet::Fleet;

fleet::Caller CallerOf(const CallInfo& call, const fleet::ParsedValues* parsed = nullptr) {
  constexpr fleet::Duration kTimeToReply = std::chrono::milliseconds(250);
  return {call.id, call.identity->principal,
          call.time_left - std::min(kTimeToReply, call.time_left / 4), parsed};
}

template <typename Response>
fleet::Reply<Response> ReplyTo(Outlet& outlet, CallId id) {
  return [&outlet, id](const absl::StatusOr<Response>& response) {
    if (!response.ok()) return outlet.Finish(id, response.status());
    outlet.Send(id, *response);
  };
}

// Runs `prepare` on the compiler's thread with the request's bytes, then `finish` with its result
// back on the event loop.
template <typename Prepared>
absl::Status PrepareOffLoop(
    Backend& backend, const CallInfo& call, Payload& payload,
    std::function<absl::StatusOr<std::shared_ptr<const Prepared>>(const std::string&)> prepare,
    std::function<absl::Status(const Prepared&)> finish) {
  constexpr size_t kMostQueuedBytes = size_t{64} << 20;
  if (backend.bytes_to_compile + payload.size() > kMostQueuedBytes) {
    return absl::ResourceExhaustedError("64 MiB of XML and large requests already wait their turn");
  }
  backend.bytes_to_compile += payload.size();
  backend.compiler.Post([&backend, id = call.id, prepare, finish, bytes = payload.Copy()] {
    backend.post([&backend, id, finish, size = bytes.size(), prepared = prepare(bytes)]() mutable {
      backend.bytes_to_compile -= size;
      const absl::Status status = prepared.ok() ? finish(**prepared) : prepared.status();
      if (!status.ok()) backend.outlet.Finish(id, status);
      if (size > kLargestParsedOnLoop) backend.compiler.Post([done = std::move(prepared)] {});
    });
  });
  return absl::OkStatus();
}

template <typename Request, typename Response>
Method Command(Backend& backend,
               absl::Status (Fleet::*handler)(const Request&, const fleet::Caller&,
                                              const fleet::Reply<Response>&),
               Method method = {}) {
  using Ahead = ParsedAhead<Request>;
  const auto parse =
      [&backend](const std::string& bytes) -> absl::StatusOr<std::shared_ptr<const Ahead>> {
    const auto ahead = std::make_shared<Ahead>();
    GROVE_RETURN_IF_ERROR(ahead->Parse(backend.fleet, bytes));
    return ahead;
  };
  method.abandoned = [&backend](CallId id) { backend.fleet.Abandon(id); };
  method.unary = [&backend, handler, parse](const CallInfo& call, Payload& payload) {
    if (payload.size() > kLargestParsedOnLoop) {
      return PrepareOffLoop<Ahead>(
          backend, call, payload, parse, [&backend, handler, call](const Ahead& ahead) {
            return (backend.fleet.*handler)(ahead.request, CallerOf(call, ahead.values.get()),
                                            ReplyTo<Response>(backend.outlet, call.id));
          });
    }
    alignas(std::max_align_t) std::array<char, 4096> block;
    google::protobuf::Arena arena(block.data(), block.size());
    Request& request = *google::protobuf::Arena::CreateMessage<Request>(&arena);
    GROVE_RETURN_IF_ERROR(payload.ParseInto(request));
    return (backend.fleet.*handler)(request, CallerOf(call),
                                    ReplyTo<Response>(backend.outlet, call.id));
  };
  return method;
}

template <typename Request, typename Response>
Method Query(Backend& backend, absl::StatusOr<Response> (Fleet::*handler)(const Request&) const) {
  return {.access = Access::kRead,
          .unary = [&backend, handler](const CallInfo& call, Payload& payload) {
            Request request;
            GROVE_RETURN_IF_ERROR(payload.ParseInto(request));
            GROVE_ASSIGN_OR_RETURN(const Response response, (backend.fleet.*handler)(request));
            backend.outlet.Send(call.id, response);
            return absl::OkStatus();
          }};
}

Method LoadMethod(Backend& backend) {
  const auto prepare =
      [&backend](
          const std::string& bytes) -> absl::StatusOr<std::shared_ptr<const fleet::PreparedLoad>> {
    v1::LoadTreeRequest request;
    if (!request.ParseFromString(bytes)) return MalformedRequest();
    return backend.fleet.PrepareLoad(request);
  };
  return {
      .max_request_bytes = kLargestRequest,
      .unary =
          [&backend, prepare](const CallInfo& call, Payload& payload) {
            return PrepareOffLoop<fleet::PreparedLoad>(
                backend, call, payload, prepare, [&backend, call](const fleet::PreparedLoad& load) {
                  return backend.fleet.LoadTree(
                      load, CallerOf(call), ReplyTo<v1::LoadTreeResponse>(backend.outlet, call.id));
                });
          },
      .abandoned = [](CallId) {}};
}

Method ValidateMethod(Backend& backend) {
  using Response = v1::ValidateTreeResponse;
  const auto prepare =
      [](const std::string& bytes) -> absl::StatusOr<std::shared_ptr<const Response>> {
    v1::ValidateTreeRequest request;
    if (!request.ParseFromString(bytes)) return MalformedRequest();
    GROVE_ASSIGN_OR_RETURN(Response response, Fleet::ValidateTree(request));
    return std::make_shared<const Response>(std::move(response));
  };
  return {.access = Access::kRead,
          .max_request_bytes = kLargestRequest,
          .unary =
              [&backend, prepare](const CallInfo& call, Payload& payload) {
                return PrepareOffLoop<Response>(backend, call, payload, prepare,
                                                [&backend, id = call.id](const Response& response) {
                                                  backend.outlet.Send(id, response);
                                                  return absl::OkStatus();
                                                });
              },
          .abandoned = [](CallId) {}};
}

class WatchStream final : public StreamHandler {
 public:
  WatchStream(Backend& backend, const CallInfo& call) : backend_(backend), id_(call.id) {}
  ~WatchStream() override { backend_.fleet.CloseWatch(id_); }

  absl::Status OnMessage(Payload& payload) override {
    v1::WatchRequest request;
    GROVE_RETURN_IF_ERROR(payload.ParseInto(request));
    GROVE_RETURN_IF_ERROR(backend_.fleet.OpenWatch(id_, request));
    backend_.outlet.AwaitDrain(id_);
    return absl::OkStatus();
  }

  void OnDrained() override {
    const std::optional<v1::WatchResponse> response = backend_.fleet.PullWatch(id_);
    if (!response) return;
    backend_.outlet.Send(id_, *response);
    backend_.outlet.AwaitDrain(id_);
  }

 private:
  Backend& backend_;
  const CallId id_;
};

Method Unserved() {
  return {
      .unary = [](const CallInfo&, Payload&) { return absl::UnimplementedError("not served"); }};
}

}  // namespace

std::map<std::string, Method> TreeMethods(Backend& backend) {
  return {
      {"LoadTree", LoadMethod(backend)},
      {"ValidateTree", ValidateMethod(backend)},
      {"Tick", Command(backend, &Fleet::Tick, {.max_request_bytes = kLargestRequest})},
      {"BatchTick", Command(backend, &Fleet::BatchTick)},
      {"Run", Command(backend, &Fleet::Run, {.max_request_bytes = kLargestRequest})},
      {"SetBlackboard", Command(backend, &Fleet::SetBlackboard,
                                {.urgent = true, .max_request_bytes = kLargestRequest})},
      {"Halt", Command(backend, &Fleet::Halt, {.urgent = true})},
      {"Pause", Command(backend, &Fleet::Pause, {.urgent = true})},
      {"UnloadTree", Command(backend, &Fleet::UnloadTree)},
      {"Resume", Command(backend, &Fleet::Resume)},
      {"Resolve", Command(backend, &Fleet::Resolve, {.max_request_bytes = kLargestRequest})},
      {"GetRun", Command(backend, &Fleet::GetRun, {.access = Access::kRead})},
      {"SetLabels", Command(backend, &Fleet::SetLabels)},
      {"SetResource", Command(backend, &Fleet::SetResource)},
      {"Release", Command(backend, &Fleet::Release)},
      {"ListResources", Query(backend, &Fleet::ListResources)},
      {"ListRevisions", Query(backend, &Fleet::ListRevisions)},
      {"GetRevision", Query(backend, &Fleet::GetRevision)},
      {"ListRuns", Command(backend, &Fleet::SearchRuns, {.access = Access::kRead})},
      {"ListEvents", Command(backend, &Fleet::ListEvents, {.access = Access::kRead})},
      {"GetTree", Query(backend, &Fleet::GetTree)},
      {"GetBlackboard", Query(backend, &Fleet::GetBlackboard)},
      {"ListTrees", Query(backend, &Fleet::ListTrees)},
      {"ListExecutors", Query(backend, &Fleet::ListExecutors)},
      {"ListHolds", Query(backend, &Fleet::ListHolds)},
      {"GetOutcomes", Unserved()},
      {"SetBreakpoint", Unserved()},
      {"ClearBreakpoint", Unserved()},
      {"ListBreakpoints", Unserved()},
      {"Continue", Unserved()},
      {"Watch", Streaming<WatchStream>(backend, {.access = Access::kRead, .background = true})},
  };
}

}  // namespace grove::rpc
