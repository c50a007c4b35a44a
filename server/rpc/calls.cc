#include "server/rpc/calls.h"

#include <fmt/format.h>

#include <utility>

#include "server/log.h"
#include "server/rpc/wire.h"
#include "server/status_macros.h"
#include "server/store/data_directory.h"

namespace grove::rpc {
namespace {

// A message that is read this soon after it was asked for was probably waiting, with more behind
// it.
constexpr auto kBacklogGap = std::chrono::milliseconds(20);

// A stream that takes more steps in a second is a flood, which gets only its turn and is no reason
// to refuse others. A message is two to four.
constexpr int kStepsOfARobot = 500;

// What a queued message counts for. A large one is sent only when the stream has room for it, so
// its size says nothing of the reader.
size_t QueueCost(const grpc::ByteBuffer& message) {
  constexpr size_t kOverhead = 128;
  constexpr size_t kLarge = size_t{64} << 10;
  return std::min(message.Length(), kLarge) + kOverhead;
}

}  // namespace

void* Call::Begin(Operation operation) {
  pending_ |= 1U << operation;
  tags_[operation].call = this;
  tags_[operation].operation = operation;
  return static_cast<Completion*>(&tags_[operation]);
}

void Call::Complete(Operation operation, bool ok) {
  pending_ &= ~(1U << operation);
  if (operation != kAccept) {
    OnComplete(operation, ok);
  } else if (ok) {
    ReadMetadata();
    OnAccepted();
  } else {
    pending_ = 0;  // gRPC reports nothing more of a call that never began.
  }
  // Out of the map first: a handler's destructor may look calls up.
  if (!open_ && pending_ == 0) board_.calls_.extract(info_.id);
}

void Call::ReadMetadata() {
  info_.deadline = context_.deadline();
  for (const auto& [key, value] : context_.client_metadata()) {
    if (key == "authorization" && info_.authorization.empty()) {
      info_.authorization.assign(value.data(), value.size());
    } else if (key == kFleetHeader) {
      // As HTTP joins them. Two names make one that is refused.
      if (!info_.fleet.empty()) info_.fleet += ',';
      info_.fleet.append(value.data(), value.size());
    } else if (key == kForwardedHeader) {
      info_.forwarded = true;
    }
  }
  if (info_.fleet.empty()) info_.fleet = store::kDefaultFleet;
}

bool Call::Admit() {
  open_ = true;
  ++(streams() ? board_.streams_ : board_.unary_calls_).all;
  if (const absl::Status status = board_.Admit(*this); !status.ok()) Finish(status);
  return open_;
}

bool Call::End(const absl::Status& status) {
  if (!std::exchange(open_, false)) return false;
  Switchboard::Occupancy& occupancy = streams() ? board_.streams_ : board_.unary_calls_;
  --occupancy.all;
  if (info_.identity != nullptr) --occupancy.by_name[info_.identity->principal->name];
  if (robot_ != nullptr) board_.triage_.RobotLeft(*robot_, status);
  if (route_ != nullptr) ++route_->counts.at(status.raw_code());
  return true;
}

absl::Status Call::CheckSize(const grpc::ByteBuffer& request) const {
  if (request.Length() <= route_->method.max_request_bytes) return absl::OkStatus();
  return absl::ResourceExhaustedError(fmt::format("the request is {} bytes; the limit is {}",
                                                  request.Length(),
                                                  route_->method.max_request_bytes));
}

void Call::ServeUnary(grpc::ByteBuffer& request) {
  BufferPayload payload(request);
  absl::Status status = CheckSize(request);
  const bool reads = route_->method.access == server::Access::kRead;
  const Clock::time_point began = reads ? Clock::now() : Clock::time_point();
  if (status.ok()) status = route_->method.unary(info_, payload);
  if (reads) board_.triage_.ChargeRead(Clock::now() - began);
  if (!status.ok()) Finish(status);
  request.Clear();
}

void LocalCall::Start(const server::Origin& origin, CallInfo::Deadline deadline,
                      grpc::ByteBuffer& request) {
  info_.deadline = deadline;
  info_.fleet = origin.fleet.empty() ? store::kDefaultFleet : origin.fleet;
  info_.authorization = origin.authorization;
  if (Admit()) ServeUnary(request);
}

void LocalCall::Reply(absl::StatusOr<grpc::ByteBuffer> result) {
  if (!End(result.status())) return;
  reply_(std::move(result));
  board_.loop_.AfterPoll([board = &board_, id = info_.id] { board->calls_.extract(id); });
}

UnaryCall::UnaryCall(Switchboard& board, Route& route, CallId id) : Call(board, &route, id) {
  if (route.method.abandoned) context_.AsyncNotifyWhenDone(Begin(kDone));
  route.service->Request(route.descriptor.index(), context_, request_, responder_,
                         board.loop_.queue(), Begin(kAccept));
}

void UnaryCall::OnAccepted() {
  if (Admit()) ServeUnary(request_);
  if (route_->method.abandoned && !IsPending(kDone)) Abandon();
  board_.ListenForUnary(*route_);
}

void UnaryCall::OnComplete(Operation operation, bool /*ok*/) {
  if (operation == kDone) Abandon();
}

void UnaryCall::Abandon() {
  if (End(absl::CancelledError())) route_->method.abandoned(info_);
}

void UnaryCall::Send(const grpc::ByteBuffer& message) {
  if (End(absl::OkStatus())) responder_.Finish(message, grpc::Status::OK, Begin(kFinish));
}

void UnaryCall::Finish(const absl::Status& status) {
  if (End(status)) responder_.FinishWithError(ToGrpc(status, context_), Begin(kFinish));
}

StreamCall::StreamCall(Switchboard& board, CallId id) : Call(board, nullptr, id) {
  context_.AsyncNotifyWhenDone(Begin(kDone));
  board.stream_service_.RequestCall(&context_, &stream_, board.loop_.queue(), board.loop_.queue(),
                                    Begin(kAccept));
}

void StreamCall::OnAccepted() {
  route_ = board_.FindRoute(context_.method());
  if (!streams()) route_ = nullptr;
  if (Admit()) {
    handler_ = route_->method.stream(info_);
    Read();
  }
  board_.ListenForStream();
}

void StreamCall::Read() {
  if (!open_) return;
  stream_.Read(&incoming_, Begin(kRead));
  read_began_ = Clock::now();
  if (robot_ != nullptr && read_began_ >= allowance_renewed_ + std::chrono::seconds(1)) {
    allowance_renewed_ = read_began_;
    allowance_ = kStepsOfARobot;
  }
  CountAsRobotsWork();
}

void StreamCall::CountAsRobotsWork() {
  if (allowance_ == 0) return;
  --allowance_;
  board_.triage_.MarkRobotTurn();
}

absl::Status StreamCall::AdmitRobot(Payload& first) {
  Triage::Robot robot = {route_->method.introduce(first), HostOfPeer(context_.peer())};
  robot.applicant.name =
      fmt::format("{}\n{}\n{}", info_.fleet, info_.identity->principal->name, robot.applicant.name);
  GROVE_RETURN_IF_ERROR(board_.triage_.AdmitRobot(robot));
  robot_ = std::make_unique<Triage::Robot>(std::move(robot));
  return absl::OkStatus();
}

void StreamCall::OnComplete(Operation operation, bool ok) {
  CountAsRobotsWork();
  if (operation == kRead) {
    OnRead(ok);
  } else if (operation == kDone || (operation == kWrite && !ok)) {
    End(absl::CancelledError());
    outbox_.clear();
    ending_.reset();
  } else if (operation == kWrite) {
    Flush();
    NoteIfDrained();
  }
  if (!open_) handler_ = nullptr;
}

void StreamCall::OnRead(bool ok) {
  if (!open_) return;
  if (!ok) {
    if (!route_->descriptor.client_streaming()) {
      return Finish(absl::InvalidArgumentError("the call has no request"));
    }
    if (!handler_->OutlivesInput()) Finish(absl::OkStatus());
    return;
  }
  const bool backlog = Clock::now() - read_began_ < kBacklogGap;
  BufferPayload payload(incoming_);
  absl::Status status = CheckSize(incoming_);
  if (status.ok() && robot_ == nullptr && route_->method.introduce) status = AdmitRobot(payload);
  if (status.ok()) status = handler_->OnMessage(payload);
  if (!status.ok()) return Finish(status);
  if (!route_->descriptor.client_streaming()) return;

  if (handler_->work() == StreamHandler::Work::kAway) return;
  if (backlog || handler_->work() == StreamHandler::Work::kPartly) return GoOnAfterPoll();
  Read();
}

std::function<void()> StreamCall::IfStillOpen(void (StreamCall::*job)()) const {
  return [board = &board_, id = info_.id, job] {
    auto* call = static_cast<StreamCall*>(board->Find(id));
    if (call != nullptr && call->open_) (call->*job)();
  };
}

void StreamCall::GoOnAfterPoll() { board_.loop_.AfterPoll(IfStillOpen(&StreamCall::GoOn)); }
void StreamCall::Recall() { GoOnAfterPoll(); }

void StreamCall::GoOn() {
  if (handler_->work() == StreamHandler::Work::kDone) {
    if (route_->descriptor.client_streaming()) Read();
    return;
  }
  if (const absl::Status status = handler_->Continue(); !status.ok()) return Finish(status);
  if (handler_->work() != StreamHandler::Work::kAway) GoOnAfterPoll();
}

void StreamCall::Send(const grpc::ByteBuffer& message) {
  if (!open_) return;
  CountAsRobotsWork();
  if (!IsPending(kWrite)) return stream_.Write(message, Begin(kWrite));
  outbox_bytes_ += QueueCost(outbox_.emplace_back(message));
  if (outbox_bytes_ <= board_.limits_.queue_bytes) return;
  constexpr const char* kReason = "the client has left more than --max-queue-bytes unread";
  server::Log(server::LogLevel::kWarning, "stream_closed",
              fmt::format("{} from {}: {}", route_->descriptor.name(), context_.peer(), kReason));
  outbox_.clear();
  Finish(absl::ResourceExhaustedError(kReason));
}

void StreamCall::Finish(const absl::Status& status) {
  constexpr auto kTimeToTakeTheEnd = std::chrono::seconds(1);
  if (!End(status)) return;
  ending_ = ToGrpc(status, context_);
  board_.ending_.emplace_back(Clock::now() + kTimeToTakeTheEnd, info_.id);
  Flush();
}

void StreamCall::Flush() {
  if (IsPending(kWrite)) return;
  if (!outbox_.empty()) {
    outbox_bytes_ -= QueueCost(outbox_.front());
    stream_.Write(outbox_.front(), Begin(kWrite));
    outbox_.pop_front();
  } else if (ending_) {
    stream_.Finish(*ending_, Begin(kFinish));
    ending_.reset();
  }
}

void StreamCall::AwaitDrain() {
  drain_awaited_ = true;
  NoteIfDrained();
}

void StreamCall::NoteIfDrained() {
  if (!open_ || IsPending(kWrite) || !std::exchange(drain_awaited_, false)) return;
  if (route_->method.background) {
    board_.loop_.InBackground(IfStillOpen(&StreamCall::TellDrained));
  } else {
    board_.loop_.AfterPoll(IfStillOpen(&StreamCall::TellDrained));
  }
}

void StreamCall::TellDrained() { handler_->OnDrained(); }

}  // namespace grove::rpc
