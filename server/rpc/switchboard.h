#pragma once

#include <grpcpp/server_builder.h>

#include <deque>
#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "google/protobuf/descriptor.h"
#include "server/inspector.h"
#include "server/options.h"
#include "server/rpc/event_loop.h"
#include "server/rpc/method.h"

namespace grove::rpc {

class Call;
class RawService;
struct Route;

// Takes gRPC calls, checks their tokens and the limits, and hands them to their methods. Messages
// stay bytes until then, so that one that is refused is never parsed.
class Switchboard final : public Outlet {
 public:
  Switchboard(EventLoop& loop, server::Tokens tokens, const server::CallLimits& limits);
  Switchboard(const Switchboard&) = delete;
  Switchboard& operator=(const Switchboard&) = delete;
  ~Switchboard();

  // `methods` go by name, and must have every one of the service's.
  void Register(grpc::ServerBuilder& builder, const google::protobuf::ServiceDescriptor& service,
                std::map<std::string, Method> methods);
  // Once the server has started.
  void Open();
  // Ends the streams that `tokens` do not uphold.
  void SetTokens(server::Tokens tokens);
  // Refuses new calls, and ends the streams. FinishAll ends the rest.
  void Close();
  void FinishAll();

  void Send(CallId id, const google::protobuf::MessageLite& message) override;
  void Finish(CallId id, const absl::Status& status) override;
  void AwaitDrain(CallId id) override;
  void Recall(CallId id) override;

  // Cancels the streams whose peers have not taken their end, and says when to call again.
  Clock::time_point CancelStuck();
  const server::RpcCounts& counts() const { return counts_; }

 private:
  friend class Call;
  friend class UnaryCall;
  friend class StreamCall;

  // How many calls of one kind are open.
  struct Occupancy {
    size_t all = 0;
    absl::flat_hash_map<std::string, size_t> by_name;
  };

  void Listen(Route& route);
  absl::StatusOr<CallInfo> Admit(Call& call);
  Call* Find(CallId id) const;

  EventLoop& loop_;
  server::Tokens tokens_;
  const server::CallLimits limits_;
  std::vector<std::unique_ptr<RawService>> services_;
  std::vector<std::unique_ptr<Route>> routes_;
  server::RpcCounts counts_;
  Occupancy unary_calls_;
  Occupancy streams_;
  bool closed_ = false;
  CallId last_id_ = 0;
  std::deque<std::pair<Clock::time_point, CallId>> ending_;
  absl::flat_hash_map<CallId, std::unique_ptr<Call>> calls_;
};

}  // namespace grove::rpc
