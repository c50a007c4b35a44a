#include <array>
#include <utility>

#include "server/fleet/control.h"
#include "server/fleet/queries.h"
#include "server/fleet/stop.h"
#include "server/fleet/tick.h"
#include "server/rpc/services.h"

namespace grove::rpc {
namespace {

using server::Access;

fleet::Caller CallerOf(const CallInfo& call) {
  static const auto kAnyone = std::make_shared<const fleet::Writer>(fleet::Writer{"controller"});
  constexpr fleet::Duration kTimeToReply = std::chrono::milliseconds(250);
  const std::string& name = call.identity->principal->name;
  return {name.empty() ? kAnyone
                       : std::make_shared<const fleet::Writer>(fleet::Writer{"controller " + name}),
          call.time_left - std::min(kTimeToReply, call.time_left / 4)};
}

template <typename Response>
fleet::Reply<Response> ReplyTo(Outlet& outlet, CallId id) {
  return [&outlet, id](const absl::StatusOr<Response>& response) {
    if (!response.ok()) return outlet.Finish(id, response.status());
    outlet.Send(id, *response);
  };
}

template <typename Request, typename Response>
Method Command(Backend& backend,
               absl::Status (*handler)(fleet::Fleet&, const Request&, const fleet::Caller&,
                                       const fleet::Reply<Response>&),
               Method method = {}) {
  method.unary = [&backend, handler](const CallInfo& call, Payload& payload) {
    alignas(std::max_align_t) std::array<char, 4096> block;
    google::protobuf::Arena arena(block.data(), block.size());
    Request& request = *google::protobuf::Arena::CreateMessage<Request>(&arena);
    GROVE_RETURN_IF_ERROR(payload.ParseInto(request));
    return handler(backend.fleet, request, CallerOf(call),
                   ReplyTo<Response>(backend.outlet, call.id));
  };
  return method;
}

template <typename Request, typename Response>
Method Query(Backend& backend,
             absl::StatusOr<Response> (*handler)(const fleet::Fleet&, const Request&)) {
  return {.access = Access::kRead,
          .unary = [&backend, handler](const CallInfo& call, Payload& payload) {
            Request request;
            GROVE_RETURN_IF_ERROR(payload.ParseInto(request));
            GROVE_ASSIGN_OR_RETURN(const Response response, handler(backend.fleet, request));
            backend.outlet.Send(call.id, response);
            return absl::OkStatus();
          }};
}

// Parses and runs `compile` on the compiler's thread, then `finish` back on the event loop.
template <typename Request, typename Result>
Method Compiling(Backend& backend, Access access,
                 std::function<absl::StatusOr<Result>(const Request&)> compile,
                 std::function<absl::Status(const CallInfo&, Result)> finish) {
  constexpr size_t kMostQueuedBytes = size_t{64} << 20;
  const auto job = [&backend, compile, finish](const CallInfo& call, const std::string& bytes) {
    Request request;
    absl::StatusOr<Result> result =
        request.ParseFromString(bytes) ? compile(request) : MalformedRequest();
    backend.post([&backend, finish, call, size = bytes.size(),
                  result = std::move(result)]() mutable {
      backend.bytes_to_compile -= size;
      const absl::Status status = result.ok() ? finish(call, *std::move(result)) : result.status();
      if (!status.ok()) backend.outlet.Finish(call.id, status);
    });
  };
  return {.access = access,
          .max_request_bytes = kLargestRequest,
          .unary = [&backend, job](const CallInfo& call, Payload& payload) {
            if (backend.bytes_to_compile + payload.size() > kMostQueuedBytes) {
              return absl::ResourceExhaustedError("64 MiB of XML already waits to be compiled");
            }
            backend.bytes_to_compile += payload.size();
            backend.compiler.Post([job, call, bytes = payload.Copy()] { job(call, bytes); });
            return absl::OkStatus();
          }};
}

Method LoadMethod(Backend& backend) {
  return Compiling<v1::LoadTreeRequest, fleet::PreparedLoad>(
      backend, Access::kControl,
      [&backend](const v1::LoadTreeRequest& request) {
        return fleet::PrepareLoad(request, backend.fleet.limits, backend.sources);
      },
      [&backend](const CallInfo& call, fleet::PreparedLoad load) {
        return fleet::LoadTree(backend.fleet, std::move(load), CallerOf(call),
                               ReplyTo<v1::LoadTreeResponse>(backend.outlet, call.id));
      });
}

Method ValidateMethod(Backend& backend) {
  return Compiling<v1::ValidateTreeRequest, v1::ValidateTreeResponse>(
      backend, Access::kRead, &fleet::ValidateTree,
      [&backend](const CallInfo& call, const v1::ValidateTreeResponse& response) {
        backend.outlet.Send(call.id, response);
        return absl::OkStatus();
      });
}

class WatchStream final : public StreamHandler {
 public:
  WatchStream(Backend& backend, const CallInfo& call) : backend_(backend), id_(call.id) {}
  ~WatchStream() override { backend_.fleet.watchers.Close(id_); }

  absl::Status OnMessage(Payload& payload) override {
    v1::WatchRequest request;
    GROVE_RETURN_IF_ERROR(payload.ParseInto(request));
    GROVE_RETURN_IF_ERROR(backend_.fleet.watchers.Open(id_, request));
    OnDrained();
    return absl::OkStatus();
  }

  void OnDrained() override {
    if (const auto response = backend_.fleet.watchers.Pull(id_))
      backend_.outlet.Send(id_, *response);
  }

 private:
  Backend& backend_;
  const CallId id_;
};

}  // namespace

std::map<std::string, Method> TreeMethods(Backend& backend) {
  return {
      {"LoadTree", LoadMethod(backend)},
      {"ValidateTree", ValidateMethod(backend)},
      {"Tick", Command(backend, &fleet::Tick)},
      {"BatchTick", Command(backend, &fleet::BatchTick)},
      {"Run", Command(backend, &fleet::Run)},
      {"SetBlackboard", Command(backend, &fleet::SetBlackboard, {.urgent = true})},
      {"Halt", Command(backend, &fleet::Halt, {.urgent = true})},
      {"Pause", Command(backend, &fleet::Pause, {.urgent = true})},
      {"UnloadTree", Command(backend, &fleet::UnloadTree)},
      {"Resume", Command(backend, &fleet::Resume)},
      {"Resolve", Command(backend, &fleet::Resolve)},
      {"GetRun", Command(backend, &fleet::GetRun, {.access = Access::kRead})},
      {"GetTree", Query(backend, &fleet::GetTree)},
      {"GetBlackboard", Query(backend, &fleet::GetBlackboard)},
      {"ListTrees", Query(backend, &fleet::ListTrees)},
      {"ListRuns", Query(backend, &fleet::ListRuns)},
      {"ListExecutors", Query(backend, &fleet::ListExecutors)},
      {"ListHolds", Query(backend, &fleet::ListHolds)},
      {"Watch", Streaming<WatchStream>(backend, Access::kRead)},
  };
}

}  // namespace grove::rpc
