#include "server/rpc/switchboard.h"

#include "server/rpc/calls.h"
#include "server/status_macros.h"

namespace grove::rpc {
namespace {

absl::Status ShuttingDown() { return absl::UnavailableError("the server is shutting down"); }

}  // namespace

Switchboard::Switchboard(EventLoop& loop, server::Tokens tokens, const server::CallLimits& limits)
    : loop_(loop), tokens_(std::move(tokens)), limits_(limits) {}

Switchboard::~Switchboard() = default;

void Switchboard::Register(grpc::ServerBuilder& builder,
                           const google::protobuf::ServiceDescriptor& service,
                           std::map<std::string, Method> methods) {
  RawService& raw = *services_.emplace_back(std::make_unique<RawService>(service));
  builder.RegisterService(&raw);
  for (int i = 0; i < service.method_count(); ++i) {
    const google::protobuf::MethodDescriptor& method = *service.method(i);
    routes_.push_back(
        std::make_unique<Route>(Route{raw, method, std::move(methods.at(method.name())),
                                      counts_[service.name() + "/" + method.name()]}));
  }
}

void Switchboard::Open() {
  for (const std::unique_ptr<Route>& route : routes_) Listen(*route);
}

void Switchboard::Listen(Route& route) {
  const CallId id = ++last_id_;
  if (route.method.stream != nullptr) {
    calls_.emplace(id, std::make_unique<StreamCall>(*this, route, id));
  } else {
    calls_.emplace(id, std::make_unique<UnaryCall>(*this, route, id));
  }
}

absl::StatusOr<CallInfo> Switchboard::Admit(Call& call) {
  if (closed_) return ShuttingDown();
  const Method& method = call.route_.method;
  std::string_view authorization;
  if (!tokens_.empty()) {
    const auto& metadata = call.context_.client_metadata();
    const auto header = metadata.find("authorization");
    if (header != metadata.end()) authorization = {header->second.data(), header->second.size()};
  }
  CallInfo info{.id = call.id_};
  GROVE_ASSIGN_OR_RETURN(info.identity, tokens_.Authorize(authorization, method.access));

  Occupancy& occupancy = call.streams() ? streams_ : unary_calls_;
  const size_t limit = call.streams() ? limits_.streams : limits_.calls;
  call.identity_ = info.identity;
  // Past the limit there is as much room again for stops, and for tokens that have taken little, so
  // that one which has taken all cannot keep them out.
  const bool modest =
      ++occupancy.by_name[info.identity->principal->name] <= std::max<size_t>(1, limit / 8);
  if (occupancy.all > (method.urgent || modest ? 2 : 1) * limit) {
    return absl::ResourceExhaustedError(
        call.streams() ? "the server has as many streams open as --max-streams"
                       : "the server has as many calls in hand as --max-calls");
  }
  const std::chrono::system_clock::time_point deadline = call.context_.deadline();
  if (deadline != std::chrono::system_clock::time_point::max()) {
    info.time_left = deadline - std::chrono::system_clock::now();
  }
  return info;
}

void Switchboard::SetTokens(server::Tokens tokens) {
  tokens_ = std::move(tokens);
  for (const auto& entry : calls_) {
    Call& call = *entry.second;
    if (!call.streams() || call.identity_ == nullptr) continue;
    if (const absl::Status status = tokens_.Uphold(*call.identity_); !status.ok()) {
      call.Finish(status);
    }
  }
}

void Switchboard::Close() {
  closed_ = true;
  for (const auto& entry : calls_) {
    if (entry.second->streams()) entry.second->Finish(ShuttingDown());
  }
}

void Switchboard::FinishAll() {
  for (const auto& entry : calls_) entry.second->Finish(ShuttingDown());
}

Call* Switchboard::Find(CallId id) const {
  const auto found = calls_.find(id);
  return found == calls_.end() ? nullptr : found->second.get();
}

void Switchboard::Send(CallId id, const google::protobuf::MessageLite& message) {
  if (Call* call = Find(id)) call->Send(message);
}

void Switchboard::Finish(CallId id, const absl::Status& status) {
  if (Call* call = Find(id)) call->Finish(status);
}

void Switchboard::AwaitDrain(CallId id) {
  if (Call* call = Find(id)) call->AwaitDrain();
}

void Switchboard::Recall(CallId id) {
  if (Call* call = Find(id)) call->Recall();
}

Clock::time_point Switchboard::CancelStuck() {
  for (; !ending_.empty(); ending_.pop_front()) {
    Call* call = Find(ending_.front().second);
    if (call == nullptr) continue;
    if (ending_.front().first > Clock::now()) return ending_.front().first;
    call->context_.TryCancel();
  }
  return Clock::time_point::max();
}

}  // namespace grove::rpc
