#include "server/rpc/router.h"

#include <fmt/format.h>

#include <optional>

#include "server/rpc/wire.h"
#include "server/store/data_directory.h"

namespace grove::rpc {
namespace {

constexpr auto kRetryInterval = std::chrono::milliseconds(25);
constexpr size_t kSmallRequest = 4096;  // Is always held, so that a stop is.
constexpr size_t kMostHeldBytes = size_t{64} << 20;

Procedure Describe(const google::protobuf::MethodDescriptor& descriptor, FleetMethod method) {
  const std::string_view name = descriptor.name();
  const server::Access access = method.traits.access;
  const bool stops = name == "Halt" || name == "Pause";
  Procedure procedure{.method = std::move(method),
                      .path = PathOf(descriptor),
                      .makes_fleet = name == "LoadTree" || name == "SetResource" ||
                                     access == server::Access::kRobot,
                      .repeatable = stops || access == server::Access::kRead};
  if (stops || name == "Execute") procedure.lane = Forwarder::Lane::kStops;
  if (name == "Feed") procedure.lane = Forwarder::Lane::kReadings;
  return procedure;
}

absl::Status CheckFleet(const CallInfo& call) {
  if (!store::IsFleetName(call.fleet)) {
    return absl::InvalidArgumentError(
        "a fleet's name is 1 to 63 of a-z, 0-9, - and _, and begins with a letter or a digit");
  }
  if (call.identity->MayUse(call.fleet)) return absl::OkStatus();
  return absl::PermissionDeniedError(fmt::format("the token is not for the fleet {}", call.fleet));
}

}  // namespace

// Keeps a stream's first message until it has somewhere to go.
class Router::RoutedStream final : public StreamHandler {
 public:
  RoutedStream(Router& router, CallId id) : router_(router), id_(id) {}
  ~RoutedStream() override { router_.Forget(id_); }

  void Connect(std::unique_ptr<StreamHandler> inner) {
    inner_ = std::move(inner);
    if (first_) router_.board_.Recall(id_);
  }

  absl::Status OnMessage(Payload& payload) override {
    if (inner_ != nullptr) return inner_->OnMessage(payload);
    first_ = payload.Copy();
    return absl::OkStatus();
  }

  Work work() const override { return first_ ? Work::kAway : inner_->work(); }

  absl::Status Continue() override {
    if (!first_) return inner_->Continue();
    const std::string bytes = *std::exchange(first_, std::nullopt);
    CopiedPayload payload(bytes);
    return inner_->OnMessage(payload);
  }

  void OnDrained() override { inner_->OnDrained(); }
  bool OutlivesInput() override { return inner_ != nullptr && inner_->OutlivesInput(); }

 private:
  Router& router_;
  const CallId id_;
  std::optional<std::string> first_;
  std::unique_ptr<StreamHandler> inner_;
};

std::map<std::string, Method> Router::Routed(const google::protobuf::ServiceDescriptor& service,
                                             FleetMethods&& methods) {
  std::map<std::string, Method> routed;
  for (auto& [name, method] : methods) {
    const Procedure& procedure =
        procedures_.emplace_back(Describe(*service.FindMethodByName(name), std::move(method)));
    Method& out = routed[name] = procedure.method.traits;
    if (procedure.method.unary != nullptr) {
      out.unary = [this, &procedure](const CallInfo& call, Payload& payload) {
        return Unary(procedure, call, payload);
      };
      out.abandoned = [this](const CallInfo& call) { Abandon(call); };
      continue;
    }
    out.stream = [this, &procedure](const CallInfo& call) {
      auto stream = std::make_unique<RoutedStream>(*this, call.id);
      Advance({.procedure = &procedure, .call = call, .stream = stream.get()});
      return stream;
    };
  }
  return routed;
}

absl::StatusOr<Router::Hop> Router::NextHop(const Procedure& procedure, const CallInfo& call) {
  GROVE_RETURN_IF_ERROR(CheckFleet(call));
  GROVE_ASSIGN_OR_RETURN(Locator::Place place, locator_.Locate(procedure, call));
  if (Destination** here = std::get_if<Destination*>(&place)) {
    board_.Assign(call.id, *here);
    return Hop(*here);
  }
  if (auto* not_yet = std::get_if<Locator::NotYet>(&place)) return Hop(std::move(*not_yet));
  const Locator::Elsewhere& owner = std::get<Locator::Elsewhere>(place);
  Forwarder::Way way{owner.server_id, procedure.path, procedure.lane};
  if (forwarder_.IsConnected(way)) return Hop(std::move(way));
  return Hop(Locator::NotYet{Untouched(absl::UnavailableError(fmt::format(
      "this server cannot connect to {}, which owns the fleet {}: see that server's --advertise, "
      "and this one's --peer-ca",
      owner.address, call.fleet)))});
}

absl::Status Router::Unary(const Procedure& procedure, const CallInfo& call, Payload& payload) {
  GROVE_ASSIGN_OR_RETURN(const Hop hop, NextHop(procedure, call));
  if (Destination* const* here = std::get_if<Destination*>(&hop)) {
    return (*here)->Unary(procedure.method, call, payload);
  }
  Advance({.procedure = &procedure, .call = call, .request = ToBuffer(payload.Copy())});
  return absl::OkStatus();
}

void Router::Abandon(const CallInfo& call) {
  Forget(call.id);
  forwarder_.Abandon(call.id);
  if (Destination* here = locator_.Find(call.fleet)) here->Abandon(call.id);
}

void Router::Advance(Trip trip) {
  const Procedure& procedure = *trip.procedure;
  const absl::StatusOr<Hop> hop = NextHop(procedure, trip.call);
  if (!hop.ok()) return Refuse(trip, hop.status());
  if (const auto* not_yet = std::get_if<Locator::NotYet>(&*hop)) {
    return Hold(std::move(trip), *not_yet);
  }
  if (const auto* way = std::get_if<Forwarder::Way>(&*hop)) {
    if (trip.stream != nullptr) return trip.stream->Connect(forwarder_.Stream(*way, trip.call));
    return forwarder_.Unary(
        *way, trip.call, trip.request,
        [this, trip](const absl::Status& status) { OnForwardFailed(trip, status); });
  }
  Destination& here = *std::get<Destination*>(*hop);
  if (trip.stream != nullptr) return trip.stream->Connect(here.Stream(procedure.method, trip.call));
  BufferPayload payload(trip.request);
  if (absl::Status status = here.Unary(procedure.method, trip.call, payload); !status.ok()) {
    Refuse(trip, std::move(status));
  }
}

void Router::OnForwardFailed(Trip trip, const absl::Status& status) {
  if (!absl::IsUnavailable(status) || !(IsUntouched(status) || trip.procedure->repeatable)) {
    return Refuse(trip, status);
  }
  trip.touched = trip.touched || !IsUntouched(status);
  Hold(std::move(trip), {status});
}

void Router::Hold(Trip trip, const Locator::NotYet& not_yet) {
  const Clock::time_point now = Clock::now();
  if (!trip.held_since) trip.held_since = now;
  const bool fits = held_bytes_ + trip.request.Length() <= kMostHeldBytes ||
                    trip.request.Length() < kSmallRequest;
  if (now >= *trip.held_since + not_yet.patience || !fits) return Refuse(trip, not_yet.refusal);
  if (held_.empty()) next_retry_ = now + kRetryInterval;
  held_bytes_ += trip.request.Length();
  const CallId id = trip.call.id;
  held_.emplace(id, std::move(trip));
}

void Router::Refuse(const Trip& trip, absl::Status status) {
  if (trip.touched) status = absl::Status(status.code(), status.message());
  board_.Finish(trip.call.id, status);
}

void Router::Forget(CallId id) {
  if (const auto held = held_.extract(id)) held_bytes_ -= held.mapped().request.Length();
}

void Router::Retry() {
  if (held_.empty() || Clock::now() < next_retry_) return;
  held_bytes_ = 0;
  for (auto& [id, trip] : std::exchange(held_, {})) {
    if (board_.IsOpen(id)) Advance(std::move(trip));
  }
}

}  // namespace grove::rpc
