#include <array>
#include <utility>

#include "server/rpc/services.h"

namespace grove::rpc {
namespace {

using server::Access;

using fleet::Fleet;

fleet::Caller CallerOf(const CallInfo& call, const fleet::ParsedValues* parsed = nullptr) {
  constexpr fleet::Duration kTimeToReply = std::chrono::milliseconds(250);
  const fleet::Duration left = call.time_left();
  return {call.id, call.identity->principal, left - std::min(kTimeToReply, left / 4), parsed};
}

template <typename Response>
fleet::Reply<Response> ReplyTo(Backend& backend, CallId id) {
  return [&backend, id](absl::StatusOr<Response> response) {
    if (!response.ok()) return backend.outlet.Finish(id, response.status());
    backend.outlet.Send(id, *response);
    // To free a result for each tree of a site takes longer than to send them.
    if (static_cast<size_t>(response->GetCachedSize()) > kLargestParsedOnLoop) {
      backend.compiler.Post([done = std::make_shared<Response>(*std::move(response))] {});
    }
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
FleetMethod Command(absl::Status (Fleet::*handler)(const Request&, const fleet::Caller&,
                                                   const fleet::Reply<Response>&),
                    const Method& traits = {}) {
  using Ahead = ParsedAhead<Request>;
  const auto unary = [handler](Backend& backend, const CallInfo& call, Payload& payload) {
    if (payload.size() > kLargestParsedOnLoop) {
      const auto parse =
          [&backend](const std::string& bytes) -> absl::StatusOr<std::shared_ptr<const Ahead>> {
        const auto ahead = std::make_shared<Ahead>();
        GROVE_RETURN_IF_ERROR(ahead->Parse(backend.fleet, bytes));
        return ahead;
      };
      return PrepareOffLoop<Ahead>(
          backend, call, payload, parse, [&backend, handler, call](const Ahead& ahead) {
            return (backend.fleet.*handler)(ahead.request, CallerOf(call, ahead.values.get()),
                                            ReplyTo<Response>(backend, call.id));
          });
    }
    alignas(std::max_align_t) std::array<char, 4096> block;
    google::protobuf::Arena arena(block.data(), block.size());
    Request& request = *Request::default_instance().New(&arena);
    GROVE_RETURN_IF_ERROR(payload.ParseInto(request));
    return (backend.fleet.*handler)(request, CallerOf(call), ReplyTo<Response>(backend, call.id));
  };
  return {.traits = traits, .unary = unary};
}

template <typename Request, typename Response>
FleetMethod Query(absl::StatusOr<Response> (Fleet::*handler)(const Request&) const) {
  return {.traits = {.access = Access::kRead},
          .unary = [handler](Backend& backend, const CallInfo& call, Payload& payload) {
            Request request;
            GROVE_RETURN_IF_ERROR(payload.ParseInto(request));
            GROVE_ASSIGN_OR_RETURN(const Response response, (backend.fleet.*handler)(request));
            backend.outlet.Send(call.id, response);
            return absl::OkStatus();
          }};
}

absl::Status ServeLoad(Backend& backend, const CallInfo& call, Payload& payload) {
  const auto prepare =
      [&backend](
          const std::string& bytes) -> absl::StatusOr<std::shared_ptr<const fleet::PreparedLoad>> {
    v1::LoadTreeRequest request;
    if (!request.ParseFromString(bytes)) return MalformedRequest();
    return backend.fleet.PrepareLoad(request);
  };
  return PrepareOffLoop<fleet::PreparedLoad>(
      backend, call, payload, prepare, [&backend, call](const fleet::PreparedLoad& load) {
        return backend.fleet.LoadTree(load, CallerOf(call),
                                      ReplyTo<v1::LoadTreeResponse>(backend, call.id));
      });
}

absl::Status ServeValidate(Backend& backend, const CallInfo& call, Payload& payload) {
  using Response = v1::ValidateTreeResponse;
  const auto prepare =
      [](const std::string& bytes) -> absl::StatusOr<std::shared_ptr<const Response>> {
    v1::ValidateTreeRequest request;
    if (!request.ParseFromString(bytes)) return MalformedRequest();
    GROVE_ASSIGN_OR_RETURN(Response response, Fleet::ValidateTree(request));
    return std::make_shared<const Response>(std::move(response));
  };
  return PrepareOffLoop<Response>(backend, call, payload, prepare,
                                  [&backend, id = call.id](const Response& response) {
                                    backend.outlet.Send(id, response);
                                    return absl::OkStatus();
                                  });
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

}  // namespace

FleetMethods TreeMethods() {
  return {
      {"LoadTree", FleetMethod{Method{.max_request_bytes = kLargestRequest}, ServeLoad}},
      {"ValidateTree",
       FleetMethod{Method{.access = Access::kRead, .max_request_bytes = kLargestRequest},
                   ServeValidate}},
      {"Tick", Command(&Fleet::Tick, {.max_request_bytes = kLargestRequest})},
      {"BatchTick", Command(&Fleet::BatchTick)},
      {"Run", Command(&Fleet::Run, {.max_request_bytes = kLargestRequest})},
      {"SetBlackboard",
       Command(&Fleet::SetBlackboard, {.urgent = true, .max_request_bytes = kLargestRequest})},
      {"Halt", Command(&Fleet::Halt, {.urgent = true})},
      {"Pause", Command(&Fleet::Pause, {.urgent = true})},
      {"UnloadTree", Command(&Fleet::UnloadTree)},
      {"Resume", Command(&Fleet::Resume)},
      {"Resolve", Command(&Fleet::Resolve, {.max_request_bytes = kLargestRequest})},
      {"GetRun", Command(&Fleet::GetRun, {.access = Access::kRead})},
      {"SetLabels", Command(&Fleet::SetLabels)},
      {"SetResource", Command(&Fleet::SetResource)},
      {"Release", Command(&Fleet::Release)},
      {"ListResources", Query(&Fleet::ListResources)},
      {"ListRevisions", Query(&Fleet::ListRevisions)},
      {"GetRevision", Query(&Fleet::GetRevision)},
      {"ListRuns", Command(&Fleet::SearchRuns, {.access = Access::kRead})},
      {"ListEvents", Command(&Fleet::ListEvents, {.access = Access::kRead})},
      {"GetOutcomes", Command(&Fleet::GetOutcomes, {.access = Access::kRead})},
      {"SetBreakpoint", Command(&Fleet::SetBreakpoint)},
      {"ClearBreakpoint", Command(&Fleet::ClearBreakpoint)},
      {"Continue", Command(&Fleet::Continue)},
      {"ListBreakpoints", Query(&Fleet::ListBreakpoints)},
      {"GetTree", Query(&Fleet::GetTree)},
      {"GetBlackboard", Query(&Fleet::GetBlackboard)},
      {"ListTrees", Query(&Fleet::ListTrees)},
      {"ListExecutors", Query(&Fleet::ListExecutors)},
      {"ListHolds", Query(&Fleet::ListHolds)},
      {"Watch", Streaming<WatchStream>({.access = Access::kRead, .background = true})},
  };
}

}  // namespace grove::rpc
