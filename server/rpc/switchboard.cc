#include "server/rpc/switchboard.h"

#include "absl/strings/str_cat.h"
#include "server/rpc/calls.h"
#include "server/rpc/wire.h"
#include "server/status_macros.h"

namespace grove::rpc {
namespace {

absl::Status ShuttingDown() { return absl::UnavailableError("the server is shutting down"); }

}  // namespace

std::string PathOf(const google::protobuf::MethodDescriptor& method) {
  return absl::StrCat("/", method.service()->full_name(), "/", method.name());
}

Switchboard::Switchboard(grpc::ServerBuilder& builder, EventLoop& loop, server::Tokens tokens,
                         const server::CallLimits& limits)
    : builder_(builder),
      loop_(loop),
      tokens_(std::move(tokens)),
      limits_(limits),
      triage_(static_cast<double>(limits.load_percent) / 100) {
  builder_.RegisterAsyncGenericService(&stream_service_);
}

Switchboard::~Switchboard() = default;

void Switchboard::Register(const google::protobuf::ServiceDescriptor& service,
                           std::map<std::string, Method> methods, std::unique_ptr<RawService> raw) {
  for (int i = 0; i < service.method_count(); ++i) {
    const google::protobuf::MethodDescriptor& method = *service.method(i);
    routes_[PathOf(method)] = std::make_unique<Route>(
        Route{raw.get(), method, std::move(methods.at(std::string(method.name()))),
              counts_[absl::StrCat(service.name(), "/", method.name())]});
  }
  if (raw == nullptr) return;
  builder_.RegisterService(&raw->service());
  services_.push_back(std::move(raw));
}

void Switchboard::Open() {
  for (const auto& entry : routes_) {
    if (entry.second->method.unary != nullptr) ListenForUnary(*entry.second);
  }
  ListenForStream();
}

void Switchboard::ListenForUnary(Route& route) {
  if (phase_ == Phase::kStopped) return;
  const CallId id = ++last_id_;
  calls_.emplace(id, std::make_unique<UnaryCall>(*this, route, id));
}

void Switchboard::ListenForStream() {
  if (phase_ == Phase::kStopped) return;
  const CallId id = ++last_id_;
  calls_.emplace(id, std::make_unique<StreamCall>(*this, id));
}

void Switchboard::CallLocally(const std::string& path, const server::Origin& origin,
                              CallInfo::Deadline deadline, grpc::ByteBuffer& request,
                              LocalReply reply) {
  Route* route = FindRoute(path);
  if (route == nullptr || route->method.unary == nullptr) {
    return reply(absl::NotFoundError("there is no such unary method"));
  }
  const CallId id = ++last_id_;
  auto owned = std::make_unique<LocalCall>(*this, *route, id, std::move(reply));
  LocalCall& call = *owned;
  calls_.emplace(id, std::move(owned));
  call.Start(origin, deadline, request);
}

absl::Status Switchboard::Admit(Call& call) {
  if (phase_ != Phase::kOpen) return Untouched(ShuttingDown());
  if (call.route_ == nullptr) return absl::UnimplementedError("this server has no such method");
  const Method& method = call.route_->method;
  CallInfo& info = call.info_;
  GROVE_ASSIGN_OR_RETURN(info.identity, tokens_.Authorize(info.authorization, method.access));

  Occupancy& occupancy = call.streams() ? streams_ : unary_calls_;
  const size_t limit = call.streams() ? limits_.streams : limits_.calls;
  // Past the limit there is as much room again for stops, and for tokens that have taken little, so
  // that one which has taken all cannot keep them out.
  const bool modest =
      ++occupancy.by_name[info.identity->principal->name] <= std::max<size_t>(1, limit / 8);
  if (occupancy.all > (method.urgent || modest ? 2 : 1) * limit) {
    return absl::ResourceExhaustedError(
        call.streams() ? "the server has as many streams open as --max-streams"
                       : "the server has as many calls in hand as --max-calls");
  }
  return method.access == server::Access::kRead ? triage_.AdmitRead() : absl::OkStatus();
}

void Switchboard::SetTokens(server::Tokens tokens) {
  tokens_ = std::move(tokens);
  for (const auto& entry : calls_) {
    Call& call = *entry.second;
    if (!call.streams() || call.info_.identity == nullptr) continue;
    if (const absl::Status status = tokens_.Uphold(*call.info_.identity); !status.ok()) {
      call.Finish(status);
    }
  }
}

void Switchboard::Close() {
  phase_ = Phase::kRefusing;
  for (const auto& entry : calls_) {
    if (entry.second->streams()) entry.second->Finish(ShuttingDown());
  }
}

void Switchboard::FinishAll() {
  phase_ = Phase::kStopped;
  for (const auto& entry : calls_) entry.second->Finish(ShuttingDown());
}

void Switchboard::Clear() { const auto left = std::exchange(calls_, {}); }

bool Switchboard::IsOpen(CallId id) const {
  const Call* call = Find(id);
  return call != nullptr && call->open_;
}

void Switchboard::Assign(CallId id, Holder holder) {
  if (Call* call = Find(id)) call->holder_ = holder;
}

void Switchboard::FinishStreamsOf(Holder holder, const absl::Status& status) {
  for (const auto& entry : calls_) {
    if (entry.second->holder_ == holder && entry.second->streams()) entry.second->Finish(status);
  }
}

void Switchboard::FinishCallsOf(Holder holder, const absl::Status& status) {
  for (const auto& entry : calls_) {
    if (entry.second->holder_ == holder) entry.second->Finish(status);
  }
}

bool Switchboard::HasUnaryCallsOf(Holder holder) const {
  return std::any_of(calls_.begin(), calls_.end(), [&](const auto& entry) {
    return entry.second->holder_ == holder && entry.second->open_ && !entry.second->streams();
  });
}

Call* Switchboard::Find(CallId id) const {
  const auto found = calls_.find(id);
  return found == calls_.end() ? nullptr : found->second.get();
}

Route* Switchboard::FindRoute(const std::string& path) const {
  const auto found = routes_.find(path);
  return found == routes_.end() ? nullptr : found->second.get();
}

void Switchboard::Send(CallId id, const google::protobuf::MessageLite& message) {
  if (Call* call = Find(id)) call->Send(ToBuffer(message));
}

void Switchboard::Send(CallId id, const grpc::ByteBuffer& message) {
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

Clock::time_point Switchboard::AfterEvent() {
  const Clock::time_point now = Clock::now();
  return std::min(CancelStuck(now), triage_.EndTurn(now));
}

Clock::time_point Switchboard::CancelStuck(Clock::time_point now) {
  for (; !ending_.empty(); ending_.pop_front()) {
    Call* call = Find(ending_.front().second);
    if (call == nullptr) continue;
    if (ending_.front().first > now) return ending_.front().first;
    call->context_.TryCancel();
  }
  return Clock::time_point::max();
}

}  // namespace grove::rpc
