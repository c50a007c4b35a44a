#pragma once

#include <map>
#include <string>

#include "server/fleet/fleet.h"
#include "server/http/survey.h"
#include "server/inspector.h"
#include "server/rpc/method.h"
#include "server/rpc/overload/pacing.h"
#include "server/status_macros.h"
#include "server/worker.h"

// Binds each RPC to a fleet.
namespace grove::rpc {

// What the methods use of one fleet. It must outlive their calls.
struct Backend {
  fleet::Fleet& fleet;
  Outlet& outlet;
  // For XML and controllers' large requests. Robots' have a thread of their own, since heartbeats
  // wait behind them.
  server::Worker& compiler;
  server::Worker& robots_parser;
  server::Worker& viewer;  // For the dashboard.
  // Runs a job on the fleet's event loop, from those threads.
  std::function<void(std::function<void()>)> post;
  server::Inspector inspector;
  Pacing& pacing;

  size_t robot_streams = 0;
  size_t bytes_to_compile = 0;
  size_t views_waiting = 0;
  server::http::RecentSurveys surveys;
};

// A method that the owner of the call's fleet serves.
struct FleetMethod {
  Method traits;  // Without its functions.
  // One of the two, as in Method.
  std::function<absl::Status(Backend&, const CallInfo&, Payload&)> unary;
  std::function<std::unique_ptr<StreamHandler>(Backend&, const CallInfo&)> stream;
};

// By the name of the RPC.
using FleetMethods = std::map<std::string, FleetMethod>;

// A method whose calls each get a `Handler(backend, call)`.
template <typename Handler>
FleetMethod Streaming(const Method& traits) {
  return {.traits = traits, .stream = [](Backend& backend, const CallInfo& call) {
            return std::make_unique<Handler>(backend, call);
          }};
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

FleetMethods TreeMethods();
FleetMethods RobotMethods();
FleetMethods ViewMethods();

}  // namespace grove::rpc
