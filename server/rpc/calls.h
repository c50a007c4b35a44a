#pragma once

#include <grpcpp/server_context.h>
#include <grpcpp/support/async_stream.h>
#include <grpcpp/support/async_unary_call.h>
#include <grpcpp/support/byte_buffer.h>

#include <array>
#include <list>
#include <memory>
#include <optional>
#include <string>

#include "server/rpc/switchboard.h"

// The state machines of gRPC calls, private to the Switchboard.
namespace grove::rpc {

struct Route {
  RawService* service;
  const google::protobuf::MethodDescriptor& descriptor;
  Method method;
  server::RpcCounts::mapped_type& counts;
};

// Waits for a call of one method, serves it, and leaves the Switchboard when gRPC is done with it.
class Call {
 public:
  Call(Switchboard& board, Route* route, CallId id)
      : board_(board), route_(route), info_{.id = id} {}
  Call(const Call&) = delete;
  Call& operator=(const Call&) = delete;
  virtual ~Call() = default;

  bool streams() const { return route_ == nullptr || route_->method.stream != nullptr; }
  virtual void Send(const grpc::ByteBuffer& message) = 0;
  virtual void Finish(const absl::Status& status) = 0;
  virtual void AwaitDrain() {}
  virtual void Recall() {}

 protected:
  enum Operation { kAccept, kRead, kWrite, kFinish, kDone, kOperations };

  // The tag for an operation that is about to start.
  void* Begin(Operation operation);
  bool IsPending(Operation operation) const { return (pending_ & (1U << operation)) != 0; }
  // Counts it as open, and ends it unless it is admitted.
  bool Admit();
  // Counts the call's end. False if it is not open.
  bool End(const absl::Status& status);
  absl::Status CheckSize(const grpc::ByteBuffer& request) const;
  void ServeUnary(grpc::ByteBuffer& request);

  Switchboard& board_;
  Route* route_;  // Null for a stream that has not begun, or whose method is unknown.
  CallInfo info_;
  grpc::GenericServerContext context_;
  bool open_ = false;
  std::unique_ptr<Triage::Robot> robot_;  // Once its first message has been admitted.

 private:
  friend class Switchboard;

  struct Tag final : Completion {
    void Complete(bool ok) override { call->Complete(operation, ok); }
    Call* call = nullptr;
    Operation operation = kAccept;
  };

  virtual void OnAccepted() {}
  void ReadMetadata();
  virtual void OnComplete(Operation /*operation*/, bool /*ok*/) {}
  void Complete(Operation operation, bool ok);

  std::array<Tag, kOperations> tags_;
  unsigned pending_ = 0;
  Switchboard::Holder holder_ = nullptr;
};

// One that gRPC does not carry.
class LocalCall final : public Call {
 public:
  LocalCall(Switchboard& board, Route& route, CallId id, Switchboard::LocalReply reply)
      : Call(board, &route, id), reply_(std::move(reply)) {}

  void Start(const server::Origin& origin, CallInfo::Deadline deadline, grpc::ByteBuffer& request);
  void Send(const grpc::ByteBuffer& message) override { Reply(message); }
  void Finish(const absl::Status& status) override { Reply(status); }

 private:
  void Reply(absl::StatusOr<grpc::ByteBuffer> result);

  Switchboard::LocalReply reply_;
};

class UnaryCall final : public Call {
 public:
  UnaryCall(Switchboard& board, Route& route, CallId id);

  void Send(const grpc::ByteBuffer& message) override;
  void Finish(const absl::Status& status) override;

 private:
  void OnAccepted() override;
  void OnComplete(Operation operation, bool ok) override;
  void Abandon();

  grpc::ByteBuffer request_;
  grpc::ServerAsyncResponseWriter<grpc::ByteBuffer> responder_{&context_};
};

class StreamCall final : public Call {
 public:
  StreamCall(Switchboard& board, CallId id);

  void Send(const grpc::ByteBuffer& message) override;
  void Finish(const absl::Status& status) override;
  void AwaitDrain() override;
  void Recall() override;

 private:
  void OnAccepted() override;
  void OnComplete(Operation operation, bool ok) override;
  void OnRead(bool ok);
  absl::Status AdmitRobot(Payload& first);
  void CountAsRobotsWork();
  void Read();
  void GoOnAfterPoll();
  void NoteIfDrained();
  // Runs `job` on a later turn, if the call is still open then.
  std::function<void()> IfStillOpen(void (StreamCall::*job)()) const;
  void GoOn();
  void TellDrained();
  void Flush();

  grpc::GenericServerAsyncReaderWriter stream_{&context_};
  grpc::ByteBuffer incoming_;
  std::list<grpc::ByteBuffer> outbox_;
  size_t outbox_bytes_ = 0;
  std::optional<grpc::Status> ending_;  // To send after the outbox.
  bool drain_awaited_ = false;
  Clock::time_point read_began_;
  int allowance_ = 0;  // Of steps that count as a robot's load, until it is renewed.
  Clock::time_point allowance_renewed_;
  std::unique_ptr<StreamHandler> handler_;
};

}  // namespace grove::rpc
