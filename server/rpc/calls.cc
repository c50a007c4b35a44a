#include "server/rpc/calls.h"

#include <fmt/core.h>
#include <grpcpp/impl/codegen/proto_utils.h>

#include <utility>

namespace grove::rpc {
namespace {

// What a queued message costs beyond its bytes.
constexpr size_t kQueueOverhead = 128;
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
    ++(streams() ? board_.open_streams_ : board_.open_calls_);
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
  --(streams() ? board_.open_streams_ : board_.open_calls_);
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
  route.service.RequestAsyncUnary(route.descriptor.index(), &context_, &request_, &responder_,
                                  board.loop_.queue(), board.loop_.queue(), Begin(kAccept));
}

void UnaryCall::Serve(const CallInfo& info) {
  BufferPayload payload(request_);
  absl::Status status = CheckSize(request_);
  if (status.ok()) status = route_.method.unary(info, payload);
  if (!status.ok()) Finish(status);
  request_.Clear();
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
    if (open_ && !IsPending(kWrite)) handler_->OnDrained();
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

  if (backlog || handler_->busy()) return ReadAfterPoll();
  Read();
}

void StreamCall::ReadAfterPoll() {
  board_.loop_.AfterPoll([board = &board_, id = id_] {
    auto* call = static_cast<StreamCall*>(board->Find(id));
    if (call == nullptr || !call->open_) return;
    if (!call->handler_->busy()) return call->Read();
    call->handler_->Continue();
    call->ReadAfterPoll();
  });
}

void StreamCall::Send(const google::protobuf::MessageLite& message) {
  if (!open_) return;
  outbox_bytes_ += outbox_.emplace_back(Serialize(message)).Length() + kQueueOverhead;
  Flush();
  if (outbox_bytes_ <= board_.limits_.queue_bytes) return;
  outbox_.clear();
  Finish(absl::ResourceExhaustedError("the client has left more than --max-queue-bytes unread"));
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
    outbox_bytes_ -= outbox_.front().Length() + kQueueOverhead;
    stream_.Write(outbox_.front(), Begin(kWrite));
    outbox_.pop_front();
  } else if (ending_) {
    stream_.Finish(*ending_, Begin(kFinish));
    ending_.reset();
  }
}

void StreamCall::Nudge() {
  if (open_ && !IsPending(kWrite)) handler_->OnDrained();
}

}  // namespace grove::rpc
