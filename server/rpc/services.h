#pragma once

#include <map>
#include <set>
#include <string>

#include "server/fleet/fleet.h"
#include "server/rpc/method.h"
#include "server/status_macros.h"
#include "server/worker.h"

// Binds each RPC to the fleet.
namespace grove::rpc {

// What the methods use. It must outlive their calls.
struct Backend {
  fleet::Fleet& fleet;
  Outlet& outlet;
  // For XML and controllers' large requests. Robots' have a thread of their own, since heartbeats
  // wait behind them.
  server::Worker& compiler;
  server::Worker& robots_parser;
  // Runs a job on the event loop, from those threads.
  std::function<void(std::function<void()>)> post;

  size_t bytes_to_compile = 0;
  size_t health_streams = 0;
  std::set<CallId> health_watchers;
};

// A method whose calls each get a `Handler(backend, call)`.
template <typename Handler>
Method Streaming(Backend& backend, Method method) {
  method.stream = [&backend](const CallInfo& call) {
    return std::make_unique<Handler>(backend, call);
  };
  return method;
}

// A larger request would keep the event loop for over a millisecond.
inline constexpr size_t kLargestParsedOnLoop = size_t{32} << 10;

// A large request, with its values checked and converted on another thread. It is freed there too.
template <typename Request>
struct ParsedAhead {
  absl::Status Parse(const fleet::Fleet& fleet, const std::string& bytes) {
    if (!request.ParseFromString(bytes)) return MalformedRequest();
    values = fleet.ParseAhead(request);
    return absl::OkStatus();
  }

  Request request;
  std::shared_ptr<const fleet::ParsedValues> values;
};

std::map<std::string, Method> TreeMethods(Backend& backend);
std::map<std::string, Method> RobotMethods(Backend& backend);

const google::protobuf::ServiceDescriptor& HealthService();
std::map<std::string, Method> HealthMethods(Backend& backend);
// After the store has failed or recovered.
void NotifyHealthWatchers(Backend& backend);

}  // namespace grove::rpc
