#include "grove/client/internal/link.h"

#include <grpcpp/alarm.h>
#include <grpcpp/channel.h>
#include <grpcpp/generic/generic_stub.h>
#include <grpcpp/impl/codegen/proto_utils.h>

#include <algorithm>
#include <list>
#include <optional>
#include <random>
#include <thread>
#include <utility>

#include "absl/strings/str_cat.h"
#include "grove/client/internal/durations.h"

namespace grove::client_internal {
namespace {

using google::protobuf::MessageLite;

enum class Operation { kOpen, kRead, kWrite, kFinish };

// One attempt at a stream. It lives until gRPC has handed back all its tags.
struct Call {
  struct Tag {
    Call* call;
    Operation operation;
  };

  void* Begin(Tag& tag) {
    ++pending;
    return &tag;
  }

  std::shared_ptr<grpc::Channel> channel;
  grpc::ClientContext context;
  std::unique_ptr<grpc::ClientAsyncReaderWriter<MessageLite, MessageLite>> stream;
  grpc::Status status;
  Tag open{this, Operation::kOpen};
  Tag read{this, Operation::kRead};
  Tag write{this, Operation::kWrite};
  Tag finish{this, Operation::kFinish};
  Time open_deadline;
  int pending = 0;
  bool opened = false;
  bool writable = false;
  bool half_closed = false;
};

// On gRPC's steady clock; its std::chrono deadlines move with the date.
gpr_timespec GrpcDeadline(Time deadline, Time now) {
  if (deadline == Time::max()) return gpr_inf_future(GPR_CLOCK_MONOTONIC);
  const std::chrono::nanoseconds left = std::max(deadline, now) - now;
  return gpr_time_add(gpr_now(GPR_CLOCK_MONOTONIC),
                      gpr_time_from_nanos(left.count(), GPR_TIMESPAN));
}

bool IsFinal(const absl::Status& status) {
  return absl::IsInvalidArgument(status) || absl::IsUnauthenticated(status) ||
         absl::IsPermissionDenied(status);
}

}  // namespace

std::string NewProcessId() {
  std::random_device random;
  std::string id;
  for (int word = 0; word < 4; ++word) absl::StrAppend(&id, absl::Hex(random(), absl::kZeroPad8));
  return id;
}

class Link::Impl {
 public:
  Impl(Dialer dialer, std::string method, Protocol& protocol, std::mutex& mutex)
      : dialer_(std::move(dialer)),
        method_(std::move(method)),
        protocol_(protocol),
        mutex_(mutex),
        thread_([this] { Run(); }) {}

  void Pump(Time now) {
    if (stopped_) return;
    if (call_ && call_->opened && !protocol_.streaming()) {
      Fail(Silent(), now);
    } else if (call_ && call_->writable) {
      Write(now);
    }
    if (!alarm_set_ && NextDeadline() < sleeping_until_) {
      alarm_set_ = true;
      alarm_.Set(&queue_, gpr_inf_past(GPR_CLOCK_MONOTONIC), &alarm_);
    }
  }

  void Close(Duration grace) {
    if (!thread_.joinable()) return;
    {
      const std::lock_guard lock(mutex_);
      const Time now = Clock::now();
      close_by_ = call_ && call_->opened ? now + grace : now;
      Pump(now);
    }
    thread_.join();
  }

 private:
  void Run() {
    std::unique_lock lock(mutex_);
    while (true) {
      const Time now = Clock::now();
      if (close_by_ && (!call_ || now >= *close_by_)) break;
      protocol_.OnTime(now);
      if (call_ && !call_->opened && now >= call_->open_deadline) Fail(Silent(), now);
      if (!call_ && now >= connect_at_) Connect(now);
      Pump(now);

      sleeping_until_ = NextDeadline();
      const gpr_timespec deadline = GrpcDeadline(sleeping_until_, Clock::now());
      lock.unlock();
      void* tag = nullptr;
      bool ok = false;
      const bool event = queue_.AsyncNext(&tag, &ok, deadline) == grpc::CompletionQueue::GOT_EVENT;
      lock.lock();
      sleeping_until_ = Time::min();
      if (event) Complete(tag, ok);
    }
    stopped_ = true;
    Abandon();
    lock.unlock();
    queue_.Shutdown();
    void* tag = nullptr;
    bool ok = false;
    while (queue_.Next(&tag, &ok)) {
    }
    calls_.clear();
  }

  Time NextDeadline() const {
    Time deadline = std::min(protocol_.next_deadline(), close_by_.value_or(Time::max()));
    if (!call_) return std::min(deadline, connect_at_);
    return call_->opened ? deadline : std::min(deadline, call_->open_deadline);
  }

  void Connect(Time now) {
    call_ = &calls_.emplace_back();
    call_->open_deadline =
        After(now, std::max<Duration>(dialer_.options().connect_timeout, std::chrono::seconds(1)));
    call_->channel = dialer_.NewChannel();
    dialer_.Authorize(call_->context);
    call_->stream = grpc::TemplatedGenericStub<MessageLite, MessageLite>(call_->channel)
                        .PrepareCall(&call_->context, method_, &queue_);
    call_->stream->StartCall(call_->Begin(call_->open));
  }

  void Write(Time now) {
    if (const MessageLite* message = protocol_.NextMessage(now)) {
      call_->writable = false;
      call_->stream->Write(*message, call_->Begin(call_->write));
    } else if (close_by_) {
      call_->writable = false;
      call_->half_closed = true;
      call_->stream->WritesDone(call_->Begin(call_->write));
    }
  }

  void Complete(void* tag, bool ok) {
    if (tag == &alarm_) {
      alarm_set_ = false;
      return;
    }
    const Call::Tag done = *static_cast<Call::Tag*>(tag);
    --done.call->pending;
    if (done.call == call_) Advance(done.operation, ok, Clock::now());
    calls_.remove_if([this](const Call& call) { return &call != call_ && call.pending == 0; });
  }

  void Advance(Operation operation, bool ok, Time now) {
    if (operation == Operation::kWrite) {
      // After a failed write the read fails too, and fetches the status.
      call_->writable = ok && !call_->half_closed;
    } else if (operation == Operation::kFinish) {
      if (close_by_) return Abandon();
      Fail(call_->status.ok() ? absl::UnavailableError("the server ended the stream")
                              : dialer_.Explain(call_->status),
           now);
    } else if (!ok) {
      call_->stream->Finish(&call_->status, call_->Begin(call_->finish));
    } else {
      if (operation == Operation::kOpen) {
        call_->opened = call_->writable = true;
        protocol_.OnOpened(now);
      } else {
        backoff_ = kMinReconnectDelay;
        protocol_.OnMessage(now);
      }
      call_->stream->Read(&protocol_.inbox(), call_->Begin(call_->read));
    }
  }

  void Fail(const absl::Status& status, Time now) {
    Abandon();
    // Up to a quarter more, so that a fleet does not come back in step.
    const Duration jitter(
        std::uniform_int_distribution<Duration::rep>(0, backoff_.count() / 4)(random_));
    connect_at_ = IsFinal(status) ? Time::max() : now + backoff_ + jitter;
    backoff_ = std::min(backoff_ * 2, kMaxReconnectDelay * 4 / 5);
    protocol_.OnClosed(status, IsFinal(status));
  }

  void Abandon() {
    if (call_) std::exchange(call_, nullptr)->context.TryCancel();
  }

  absl::Status Silent() const {
    return absl::UnavailableError(
        absl::StrCat("the server at ", dialer_.options().address, " does not answer"));
  }

  const Dialer dialer_;
  const std::string method_;
  Protocol& protocol_;
  std::mutex& mutex_;
  grpc::CompletionQueue queue_;
  grpc::Alarm alarm_;
  bool alarm_set_ = false;
  bool stopped_ = false;
  // Time::min() while the thread is awake.
  Time sleeping_until_ = Time::min();
  Time connect_at_;
  std::optional<Time> close_by_;
  Duration backoff_ = kMinReconnectDelay;
  std::minstd_rand random_{std::random_device()()};
  std::list<Call> calls_;
  // The current one of `calls_`, if any.
  Call* call_ = nullptr;
  std::thread thread_;
};

Link::Link(Dialer dialer, std::string method, Protocol& protocol, std::mutex& mutex)
    : impl_(std::make_unique<Impl>(std::move(dialer), std::move(method), protocol, mutex)) {}

Link::~Link() { Close(Duration::zero()); }

void Link::Pump(Time now) { impl_->Pump(now); }

void Link::Close(Duration grace) { impl_->Close(grace); }

}  // namespace grove::client_internal
