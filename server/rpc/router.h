#pragma once

#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <variant>

#include "server/rpc/forwarder.h"
#include "server/rpc/services.h"
#include "server/rpc/switchboard.h"

namespace grove::rpc {

// A fleet that this server runs, as the front loop sees it. `method` outlives it.
class Destination {
 public:
  virtual absl::Status Unary(const FleetMethod& method, const CallInfo& call, Payload& payload) = 0;
  virtual std::unique_ptr<StreamHandler> Stream(const FleetMethod& method,
                                                const CallInfo& call) = 0;
  virtual void Abandon(CallId id) = 0;

 protected:
  ~Destination() = default;
};

// A method, and how its calls find their way.
struct Procedure {
  FleetMethod method;
  std::string path;
  Forwarder::Lane lane = Forwarder::Lane::kOthers;
  bool makes_fleet = false;
  // Whether it is safe to send to the next owner, when the last may have had it.
  bool repeatable = false;
};

class Locator {
 public:
  struct Elsewhere {
    std::string server_id;
    std::string address;
  };
  // The call is held, and refused once it has been for `patience`.
  struct NotYet {
    absl::Status refusal;
    Clock::duration patience = std::chrono::seconds(3);
  };
  using Place = std::variant<Destination*, Elsewhere, NotYet>;

  virtual absl::StatusOr<Place> Locate(const Procedure& procedure, const CallInfo& call) = 0;
  // Null if it is not here.
  virtual Destination* Find(const std::string& fleet) = 0;

 protected:
  ~Locator() = default;
};

// Takes each call to its fleet, here or at another server, and holds it while that has no owner.
class Router {
 public:
  Router(Switchboard& board, Forwarder& forwarder, Locator& locator)
      : board_(board), forwarder_(forwarder), locator_(locator) {}

  // The same methods, as the Switchboard takes them.
  std::map<std::string, Method> Routed(const google::protobuf::ServiceDescriptor& service,
                                       FleetMethods&& methods);
  // Tries the held calls again, if it is time.
  void Retry();
  Clock::time_point next_retry() const {
    return held_.empty() ? Clock::time_point::max() : next_retry_;
  }
  void RetrySoon() { next_retry_ = {}; }

 private:
  class RoutedStream;

  // A call that has not reached its fleet.
  struct Trip {
    const Procedure* procedure = nullptr;
    CallInfo call;
    grpc::ByteBuffer request;
    RoutedStream* stream = nullptr;
    std::optional<Clock::time_point> held_since;
    bool touched = false;  // An earlier owner may have acted on it.
  };
  using Hop = std::variant<Destination*, Forwarder::Way, Locator::NotYet>;

  absl::StatusOr<Hop> NextHop(const Procedure& procedure, const CallInfo& call);
  absl::Status Unary(const Procedure& procedure, const CallInfo& call, Payload& payload);
  void Abandon(const CallInfo& call);
  // Sends it on, holds it or ends it.
  void Advance(Trip trip);
  void OnForwardFailed(Trip trip, const absl::Status& status);
  void Hold(Trip trip, const Locator::NotYet& not_yet);
  void Refuse(const Trip& trip, absl::Status status);
  void Forget(CallId id);

  Switchboard& board_;
  Forwarder& forwarder_;
  Locator& locator_;
  std::deque<Procedure> procedures_;
  std::map<CallId, Trip> held_;
  size_t held_bytes_ = 0;
  Clock::time_point next_retry_;
};

}  // namespace grove::rpc
