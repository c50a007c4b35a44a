#include "grove/client/internal/link.h"

#include <grpcpp/channel.h>
#include <grpcpp/generic/generic_stub.h>

#include <algorithm>
#include <condition_variable>
#include <cstdlib>
#include <list>
#include <optional>
#include <random>
#include <string_view>
#include <utility>

#include "absl/strings/str_cat.h"
#include "grove/client/internal/boot_clock.h"
#include "grove/client/internal/durations.h"
#include "grove/client/internal/io_thread.h"
#include "grove/v1/robot_service.grpc.pb.h"  // Teaches gRPC to serialize messages.

namespace grove::client_internal {
namespace {

using google::protobuf::MessageLite;

enum class Operation { kOpen, kRead, kWrite, kFinish };

bool IsFinal(const absl::Status& status) {
  return absl::IsInvalidArgument(status) || absl::IsUnauthenticated(status) ||
         absl::IsPermissionDenied(status);
}

// The limit that `status` names, if the server or gRPC itself has refused a message for its size.
std::optional<size_t> RequestLimitIn(const absl::Status& status) {
  if (!absl::IsResourceExhausted(status)) return std::nullopt;
  const std::string message(status.message());
  for (const std::string_view lead : {" bytes; the limit is ", " vs. "}) {
    if (const size_t at = message.find(lead); at != std::string::npos) {
      return std::strtoull(message.c_str() + at + lead.size(), nullptr, 10);
    }
  }
  return std::nullopt;
}

}  // namespace

std::string NewProcessId() {
  std::random_device random;
  std::string id;
  for (int word = 0; word < 4; ++word) absl::StrAppend(&id, absl::Hex(random(), absl::kZeroPad8));
  return id;
}

class Link::Impl final : private IoThread::Timer {
 public:
  Impl(Dialer dialer, std::string method, Protocol& protocol, std::mutex& mutex)
      : dialer_(std::move(dialer)), method_(std::move(method)), protocol_(protocol), mutex_(mutex) {
    io_->Schedule(*this, BootTime());
  }

  void Pump(Time now) {
    if (stopped_) return;
    if (call_ && call_->opened && !protocol_.streaming()) {
      Fail(Silent(), now);
    } else if (call_ && call_->writable) {
      Write(now);
    }
    io_->Schedule(*this, NextDeadline());
  }

  void Close(Duration grace) {
    std::unique_lock lock(mutex_);
    if (!close_by_) {
      const Time now = BootTime();
      close_by_ = call_ && call_->opened ? now + grace : now;
      Pump(now);
    }
    drained_.wait(lock, [this] { return stopped_ && calls_.empty(); });
  }

 private:
  // One attempt at a stream. It lives until gRPC has handed back all its tags.
  struct Call {
    struct Tag final : IoThread::Tag {
      Tag(Call& call, Operation operation) : call(call), operation(operation) {}
      void OnComplete(bool ok) override { call.link.Complete(call, operation, ok); }

      Call& call;
      const Operation operation;
    };

    explicit Call(Impl& link) : link(link) {}

    IoThread::Tag* Begin(Tag& tag) {
      ++pending;
      return &tag;
    }

    Impl& link;
    std::shared_ptr<grpc::Channel> channel;
    grpc::ClientContext context;
    std::unique_ptr<grpc::ClientAsyncReaderWriter<MessageLite, MessageLite>> stream;
    grpc::Status status;
    Tag open{*this, Operation::kOpen};
    Tag read{*this, Operation::kRead};
    Tag write{*this, Operation::kWrite};
    Tag finish{*this, Operation::kFinish};
    Time open_deadline;
    int pending = 0;
    bool opened = false;
    bool writable = false;
    bool half_closed = false;
  };

  void OnDue() override {
    const std::lock_guard lock(mutex_);
    Proceed();
  }

  void Complete(Call& done, Operation operation, bool ok) {
    const std::lock_guard lock(mutex_);
    --done.pending;
    if (&done == call_) Advance(operation, ok, BootTime());
    Proceed();
  }

  // Does whatever is due. Only the I/O thread calls it, so once it has said that the link is
  // drained, nothing else will touch the link.
  void Proceed() {
    const Time now = BootTime();
    if (close_by_ && (!call_ || now >= *close_by_)) {
      stopped_ = true;
      Abandon();
      io_->Schedule(*this, Time::max());
      drained_.notify_all();
    } else {
      protocol_.OnTime(now);
      if (call_ && !call_->opened && now >= call_->open_deadline) Fail(Silent(), now);
      if (!call_ && now >= connect_at_) Connect(now);
      Pump(now);
    }
    calls_.remove_if([this](const Call& call) { return &call != call_ && call.pending == 0; });
  }

  Time NextDeadline() const {
    Time deadline = std::min(protocol_.next_deadline(), close_by_.value_or(Time::max()));
    if (!call_) return std::min(deadline, connect_at_);
    return call_->opened ? deadline : std::min(deadline, call_->open_deadline);
  }

  void Connect(Time now) {
    call_ = &calls_.emplace_back(*this);
    call_->open_deadline = After(now, dialer_.attempt_time());
    call_->channel = dialer_.NewChannel();
    dialer_.Authorize(call_->context);
    call_->stream = grpc::TemplatedGenericStub<MessageLite, MessageLite>(call_->channel)
                        .PrepareCall(&call_->context, method_, &io_->queue());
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
    if (const auto limit = RequestLimitIn(status)) protocol_.OnRequestLimit(*limit);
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
  const std::shared_ptr<IoThread> io_ = IoThread::Shared();
  std::condition_variable drained_;
  bool stopped_ = false;
  Time connect_at_;
  std::optional<Time> close_by_;
  Duration backoff_ = kMinReconnectDelay;
  std::minstd_rand random_{std::random_device()()};
  std::list<Call> calls_;
  // The current one of `calls_`, if any.
  Call* call_ = nullptr;
};

Link::Link(Dialer dialer, std::string method, Protocol& protocol, std::mutex& mutex)
    : impl_(std::make_unique<Impl>(std::move(dialer), std::move(method), protocol, mutex)) {}

Link::~Link() { Close(Duration::zero()); }

void Link::Pump(Time now) { impl_->Pump(now); }

void Link::Close(Duration grace) { impl_->Close(grace); }

}  // namespace grove::client_internal
