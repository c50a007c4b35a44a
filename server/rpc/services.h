#pragma once

#include <map>
#include <set>
#include <string>

#include "server/fleet/fleet.h"
#include "server/fleet/sources.h"
#include "server/rpc/method.h"
#include "server/worker.h"

// Binds each RPC to the fleet.
namespace grove::rpc {

// What the methods use. It must outlive their calls.
struct Backend {
  fleet::Fleet& fleet;
  Outlet& outlet;
  fleet::SourceCache& sources;
  server::Worker& compiler;
  // Runs a job on the event loop, from the compiler's thread.
  std::function<void(std::function<void()>)> post;

  size_t bytes_to_compile = 0;
  size_t health_streams = 0;
  std::set<CallId> health_watchers;
};

// A method whose calls each get a `Handler(backend, call)`.
template <typename Handler>
Method Streaming(Backend& backend, server::Access access) {
  return {.access = access, .stream = [&backend](const CallInfo& call) {
            return std::make_unique<Handler>(backend, call);
          }};
}

std::map<std::string, Method> TreeMethods(Backend& backend);
std::map<std::string, Method> RobotMethods(Backend& backend);

const google::protobuf::ServiceDescriptor& HealthService();
std::map<std::string, Method> HealthMethods(Backend& backend);
// After the store has failed or recovered.
void NotifyHealthWatchers(Backend& backend);

}  // namespace grove::rpc
