#include "server/rpc/calls.h"

#include <fmt/core.h>
#include <grpcpp/impl/codegen/proto_utils.h>

#include <utility>

#include "server/log.h"

namespace grove::rpc {
namespace {

// A message that is read this soon after it was asked for was probably waiting, with more behind
// it.
constexpr auto kBacklogGap = std::chrono::milliseconds(20);

class BufferPayload final : public Payload {
 public:
  explicit BufferPayload(grpc::ByteBuffer& buffer) : buffer_(buffer) {}

  size_t size() const override { return buffer_.Length(); }

  absl::Status ParseInto(google::protobuf::MessageLite& message) override {
    const grpc::Status status =
        grpc::SerializationTraits<google::protobuf::MessageLite>::Deserialize(&buffer_, &message);
    return status.ok() ? absl::OkStatus() : MalformedRequest();
  }

  std::string Copy() const override {
    std::vector<grpc::Slice> slices;
    std::string bytes;
    if (!buffer_.Dump(&slices).ok()) return bytes;
    bytes.reserve(size());
    for (const grpc::Slice& slice : slices) {
      bytes.append(reinterpret_cast<const char*>(slice.begin()), slice.size());
    }
    return bytes;
  }

 private:
  grpc::ByteBuffer& buffer_;
};

grpc::ByteBuffer Serialize(const google::protobuf::MessageLite& message) {
  grpc::ByteBuffer buffer;
  bool owned = false;
  grpc::SerializationTraits<google::protobuf::MessageLite>::Serialize(message, &buffer, &owned);
  return buffer;
}

// What a queued message counts for. A large one is sent only when the stream has room for it, so
// its size says nothing of the reader.
size_t QueueCost(const grpc::ByteBuffer& message) {
  constexpr size_t kOverhead = 128;
  constexpr size_t kLarge = size_t{64} << 10;
  return std::min(message.Length(), kLarge) + kOverhead;
}

grpc::Status ToGrpc(const absl::Status& status) {
  return {static_cast<grpc::StatusCode>(status.code()), std::string(status.message())};
}

}  // namespace

absl::Status MalformedRequest() {
  return absl::InvalidArgumentError(
      "the request does not parse: it is malformed, nested too deep, or has text that is not "
      "UTF-8");
}

RawService::RawService(const google::protobuf::ServiceDescriptor& service) {
  using grpc::internal::RpcMethod;
  for (int i = 0; i < service.method_count(); ++i) {
    const google::protobuf::MethodDescriptor& method = *service.method(i);
    paths_.push_back(fmt::format("/{}/{}", service.full_name(), method.name()));
    AddMethod(new grpc::internal::RpcServiceMethod(
        paths_.back().c_str(),
        method.server_streaming() ? RpcMethod::BIDI_STREAMING : RpcMethod::NORMAL_RPC, nullptr));
    MarkMethodRaw(i);
  }
}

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
    open_ = true;
    ++(streams() ? board_.streams_ : board_.unary_calls_).all;
    const absl::StatusOr<CallInfo> info = board_.Admit(*this);
    if (info.ok()) {
      Serve(*info);
    } else {
      Finish(info.status());
    }
    if (!board_.closed_) board_.Listen(route_);
  } else {
    pending_ = 0;  // gRPC reports nothing more of a call that never began.
  }
  // Out of the map first: a handler's destructor may look calls up.
  if (!open_ && pending_ == 0) board_.calls_.extract(id_);
}

bool Call::End(const absl::Status& status) {
  if (!std::exchange(open_, false)) return false;
  Switchboard::Occupancy& occupancy = streams() ? board_.streams_ : board_.unary_calls_;
  --occupancy.all;
  if (identity_ != nullptr) --occupancy.by_name[identity_->principal->name];
  ++route_.counts.at(status.raw_code());
  return true;
}

absl::Status Call::CheckSize(const grpc::ByteBuffer& request) const {
  if (request.Length() <= route_.method.max_request_bytes) return absl::OkStatus();
  return absl::ResourceExhaustedError(fmt::format("the request is {} bytes; the limit is {}",
                                                  request.Length(),
                                                  route_.method.max_request_bytes));
}

UnaryCall::UnaryCall(Switchboard& board, Route& route, CallId id) : Call(board, route, id) {
  if (route.method.abandoned) context_.AsyncNotifyWhenDone(Begin(kDone));
  route.service.RequestAsyncUnary(route.descriptor.index(), &context_, &request_, &responder_,
                                  board.loop_.queue(), board.loop_.queue(), Begin(kAccept));
}

void UnaryCall::Serve(const CallInfo& info) {
  BufferPayload payload(request_);
  absl::Status status = CheckSize(request_);
  if (status.ok()) status = route_.method.unary(info, payload);
  if (!status.ok()) Finish(status);
  request_.Clear();
  if (route_.method.abandoned && !IsPending(kDone)) Abandon();
}

void UnaryCall::OnComplete(Operation operation, bool /*ok*/) {
  if (operation == kDone) Abandon();
}

void UnaryCall::Abandon() {
  if (End(absl::CancelledError())) route_.method.abandoned(id_);
}

void UnaryCall::Send(const google::protobuf::MessageLite& message) {
  if (End(absl::OkStatus()))
    responder_.Finish(Serialize(message), grpc::Status::OK, Begin(kFinish));
}

void UnaryCall::Finish(const absl::Status& status) {
  if (End(status)) responder_.FinishWithError(ToGrpc(status), Begin(kFinish));
}

StreamCall::StreamCall(Switchboard& board, Route& route, CallId id) : Call(board, route, id) {
  context_.AsyncNotifyWhenDone(Begin(kDone));
  route.service.RequestAsyncBidiStreaming(route.descriptor.index(), &context_, &stream_,
                                          board.loop_.queue(), board.loop_.queue(), Begin(kAccept));
}

void StreamCall::Serve(const CallInfo& info) {
  handler_ = route_.method.stream(info);
  Read();
}

void StreamCall::Read() {
  if (!open_) return;
  stream_.Read(&incoming_, Begin(kRead));
  read_began_ = Clock::now();
}

void StreamCall::OnComplete(Operation operation, bool ok) {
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
    if (route_.descriptor.client_streaming()) return Finish(absl::OkStatus());
    return Finish(absl::InvalidArgumentError("the call has no request"));
  }
  const bool backlog = Clock::now() - read_began_ < kBacklogGap;
  BufferPayload payload(incoming_);
  absl::Status status = CheckSize(incoming_);
  if (status.ok()) status = handler_->OnMessage(payload);
  if (!status.ok()) return Finish(status);
  if (!route_.descriptor.client_streaming()) return;

  if (handler_->work() == StreamHandler::Work::kAway) return;
  if (backlog || handler_->work() == StreamHandler::Work::kPartly) return GoOnAfterPoll();
  Read();
}

std::function<void()> StreamCall::IfStillOpen(void (StreamCall::*job)()) const {
  return [board = &board_, id = id_, job] {
    auto* call = static_cast<StreamCall*>(board->Find(id));
    if (call != nullptr && call->open_) (call->*job)();
  };
}

void StreamCall::GoOnAfterPoll() { board_.loop_.AfterPoll(IfStillOpen(&StreamCall::GoOn)); }
void StreamCall::Recall() { GoOnAfterPoll(); }

void StreamCall::GoOn() {
  if (handler_->work() == StreamHandler::Work::kDone) return Read();
  if (const absl::Status status = handler_->Continue(); !status.ok()) return Finish(status);
  GoOnAfterPoll();
}

void StreamCall::Send(const google::protobuf::MessageLite& message) {
  if (!open_) return;
  outbox_bytes_ += QueueCost(outbox_.emplace_back(Serialize(message)));
  Flush();
  if (outbox_bytes_ <= board_.limits_.queue_bytes) return;
  constexpr const char* kReason = "the client has left more than --max-queue-bytes unread";
  server::Log(server::LogLevel::kWarning, "stream_closed",
              fmt::format("{} from {}: {}", route_.descriptor.name(), context_.peer(), kReason));
  outbox_.clear();
  Finish(absl::ResourceExhaustedError(kReason));
}

void StreamCall::Finish(const absl::Status& status) {
  constexpr auto kTimeToTakeTheEnd = std::chrono::seconds(1);
  if (!End(status)) return;
  ending_ = ToGrpc(status);
  board_.ending_.emplace_back(Clock::now() + kTimeToTakeTheEnd, id_);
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
  if (route_.method.background) {
    board_.loop_.InBackground(IfStillOpen(&StreamCall::TellDrained));
  } else {
    board_.loop_.AfterPoll(IfStillOpen(&StreamCall::TellDrained));
  }
}

void StreamCall::TellDrained() { handler_->OnDrained(); }

}  // namespace grove::rpc
