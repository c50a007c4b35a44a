#pragma once

#include <grpcpp/generic/async_generic_service.h>
#include <grpcpp/server_builder.h>

#include <deque>
#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "google/protobuf/descriptor.h"
#include "server/gateway.h"
#include "server/inspector.h"
#include "server/options.h"
#include "server/rpc/event_loop.h"
#include "server/rpc/method.h"
#include "server/rpc/overload/triage.h"
#include "server/rpc/raw_service.h"

namespace grove::rpc {

class Call;
struct Route;

// As on the wire: /package.Service/Method.
std::string PathOf(const google::protobuf::MethodDescriptor& method);

// Takes gRPC calls, checks their tokens and the limits, and hands them to their methods. Messages
// stay bytes until then, so that one that is refused is never parsed.
class Switchboard final : public Outlet {
 public:
  using LocalReply = std::function<void(absl::StatusOr<grpc::ByteBuffer>)>;
  // Names whatever serves a call.
  using Holder = const void*;

  Switchboard(grpc::ServerBuilder& builder, EventLoop& loop, server::Tokens tokens,
              const server::CallLimits& limits);
  Switchboard(const Switchboard&) = delete;
  Switchboard& operator=(const Switchboard&) = delete;
  ~Switchboard();

  // `methods` go by name, and must have every one of the service's. One with only streams needs no
  // `raw`.
  void Register(const google::protobuf::ServiceDescriptor& service,
                std::map<std::string, Method> methods, std::unique_ptr<RawService> raw = nullptr);
  // Once the server has started.
  void Open();
  // Ends the streams that `tokens` do not uphold.
  void SetTokens(server::Tokens tokens);
  // Refuses new calls, and ends the streams. FinishAll ends the rest, and takes no more.
  void Close();
  void FinishAll();
  // Once the loop has stopped: destroys the handlers that are left.
  void Clear();

  // A unary call from within the server. `reply` is called once, on the loop.
  void CallLocally(const std::string& path, const server::Origin& origin,
                   CallInfo::Deadline deadline, grpc::ByteBuffer& request, LocalReply reply);

  void Send(CallId id, const google::protobuf::MessageLite& message) override;
  void Send(CallId id, const grpc::ByteBuffer& message);
  void Finish(CallId id, const absl::Status& status) override;
  void AwaitDrain(CallId id) override;
  void Recall(CallId id) override;

  bool IsOpen(CallId id) const;
  void Assign(CallId id, Holder holder);
  // Each looks at every call.
  void FinishStreamsOf(Holder holder, const absl::Status& status);
  void FinishCallsOf(Holder holder, const absl::Status& status);
  bool HasUnaryCallsOf(Holder holder) const;

  // To call after each of the loop's turns. It says by when to call again.
  Clock::time_point AfterEvent();
  Triage& triage() { return triage_; }
  const server::RpcCounts& counts() const { return counts_; }

 private:
  friend class Call;
  friend class LocalCall;
  friend class UnaryCall;
  friend class StreamCall;

  enum class Phase { kOpen, kRefusing, kStopped };

  // How many calls of one kind are open.
  struct Occupancy {
    size_t all = 0;
    absl::flat_hash_map<std::string, size_t> by_name;
  };

  void ListenForUnary(Route& route);
  void ListenForStream();
  absl::Status Admit(Call& call);
  // Cancels the streams whose peers have not taken their end.
  Clock::time_point CancelStuck(Clock::time_point now);
  Call* Find(CallId id) const;
  Route* FindRoute(const std::string& path) const;

  grpc::ServerBuilder& builder_;
  EventLoop& loop_;
  server::Tokens tokens_;
  const server::CallLimits limits_;
  std::vector<std::unique_ptr<RawService>> services_;
  grpc::AsyncGenericService stream_service_;
  absl::flat_hash_map<std::string, std::unique_ptr<Route>> routes_;  // By path.
  server::RpcCounts counts_;
  Triage triage_;
  Occupancy unary_calls_;
  Occupancy streams_;
  Phase phase_ = Phase::kOpen;
  CallId last_id_ = 0;
  std::deque<std::pair<Clock::time_point, CallId>> ending_;
  absl::flat_hash_map<CallId, std::unique_ptr<Call>> calls_;
};

}  // namespace grove::rpc
