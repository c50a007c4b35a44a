#include "grove/client/internal/link.h"

#include <grpcpp/channel.h>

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
#include "grove/client/internal/line.h"
#include "grove/client/internal/message_stub.h"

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
  Impl(Dialer dialer, std::string method, Protocol& protocol, std::mutex& mutex, Duration patience)
      : method_(std::move(method)),
        protocol_(protocol),
        mutex_(mutex),
        patience_(patience),
        line_(std::move(dialer), Dialer::Keepalive::kOff) {
    io_->Schedule(*this, BootTime());
  }

  void Pump(Time now) {
    if (stopped_) return;
    if (call_ && call_->opened && !protocol_.streaming()) {
      GiveUp(now);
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

    Call(Impl& link, const std::shared_ptr<Connection>& connection, Time now)
        : link(link), connection(connection), began_at(now) {
      use.emplace(link.line_, connection, link.patience_, &context);
    }

    IoThread::Tag* Begin(Tag& tag) {
      ++pending;
      return &tag;
    }

    Impl& link;
    const std::shared_ptr<Connection> connection;
    const Time began_at;
    grpc::ClientContext context;
    std::optional<Line::Use> use;  // Until it is abandoned.
    std::unique_ptr<grpc::ClientAsyncReaderWriter<MessageLite, MessageLite>> stream;
    grpc::Status status;
    Tag open{*this, Operation::kOpen};
    Tag read{*this, Operation::kRead};
    Tag write{*this, Operation::kWrite};
    Tag finish{*this, Operation::kFinish};
    int pending = 0;
    bool opened = false;
    bool writable = false;
    bool half_closed = false;
  };

  // Apart from the link's own timer, which any thread may put off.
  struct LineNews final : IoThread::Timer {
    explicit LineNews(Impl& link) : link(link) {}
    void OnDue() override { link.OnDue(); }

    Impl& link;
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
      line_.Withdraw(line_news_);
      io_->Schedule(line_news_, Time::max());
      io_->Schedule(*this, Time::max());
      drained_.notify_all();
    } else {
      protocol_.OnTime(now);
      if (call_ && !call_->opened && now >= open_deadline()) GiveUp(now);
      if (!call_ && now >= connect_at_) Connect(now);
      Pump(now);
    }
    calls_.remove_if([this](const Call& call) { return &call != call_ && call.pending == 0; });
  }

  Time NextDeadline() const {
    Time deadline = std::min(protocol_.next_deadline(), close_by_.value_or(Time::max()));
    if (!call_) return seeking_ ? deadline : std::min(deadline, connect_at_);
    return call_->opened ? deadline : std::min(deadline, open_deadline());
  }

  Time open_deadline() const { return After(call_->began_at, line_.dialer().attempt_time()); }

  void Connect(Time now) {
    const absl::StatusOr<std::shared_ptr<Connection>> connection = line_.Poll(line_news_);
    if (!connection.ok()) protocol_.OnClosed(connection.status(), /*final=*/false);
    seeking_ = !connection.ok() || *connection == nullptr;
    if (seeking_) return;
    call_ = &calls_.emplace_back(*this, *connection, now);
    line_.dialer().Authorize(call_->context);
    call_->stream = MessageStub<MessageLite>((*connection)->channel())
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
      const Refusal refusal = RefusalOf(call_->context);
      Fail(call_->status.ok() ? absl::UnavailableError("the server ended the stream")
                              : call_->use->Explain(call_->status),
           refusal.untouched ? Line::Fault::kRefused : Line::Fault::kCutOff, now,
           refusal.retry_after);
    } else if (!ok) {
      call_->stream->Finish(&call_->status, call_->Begin(call_->finish));
    } else {
      if (operation == Operation::kOpen) {
        call_->opened = call_->writable = true;
        protocol_.OnOpened(now);
      } else {
        protocol_.OnMessage(now);
        if (protocol_.streaming()) call_->use->Heard();
      }
      call_->stream->Read(&protocol_.inbox(), call_->Begin(call_->read));
    }
  }

  void GiveUp(Time now) {
    Fail(line_.dialer().Silence(call_->connection->address()), Line::Fault::kRefused, now);
  }

  void Fail(const absl::Status& status, Line::Fault fault, Time now, Duration least_pause = {}) {
    // A stream that was held while its fleet had no owner has had its pause.
    if (call_->use->heard() || now - call_->began_at > 2 * kMinReconnectDelay) backoff_ = {};
    if (absl::IsUnavailable(status)) line_.Leave(call_->connection, fault);
    Abandon();
    connect_at_ = IsFinal(status) ? Time::max() : now + std::max(backoff_.Next(), least_pause);
    protocol_.OnClosed(status, IsFinal(status));
    if (const auto limit = RequestLimitIn(status)) protocol_.OnRequestLimit(*limit);
  }

  void Abandon() {
    if (!call_) return;
    call_->use.reset();
    std::exchange(call_, nullptr)->context.TryCancel();
  }

  const std::string method_;
  Protocol& protocol_;
  std::mutex& mutex_;
  const Duration patience_;
  const std::shared_ptr<IoThread> io_ = IoThread::Shared();
  const IoThread::Polling polling_{*io_};
  Line line_;
  LineNews line_news_{*this};
  std::condition_variable drained_;
  bool stopped_ = false;
  Time connect_at_;
  std::optional<Time> close_by_;
  // It waits for the line's news.
  bool seeking_ = false;
  Backoff backoff_;
  std::list<Call> calls_;
  // The current one of `calls_`, if any.
  Call* call_ = nullptr;
};

Link::Link(Dialer dialer, std::string method, Protocol& protocol, std::mutex& mutex,
           Duration patience)
    : impl_(std::make_unique<Impl>(std::move(dialer), std::move(method), protocol, mutex,
                                   patience)) {}

Link::~Link() { Close(Duration::zero()); }

void Link::Pump(Time now) { impl_->Pump(now); }

void Link::Close(Duration grace) { impl_->Close(grace); }

}  // namespace grove::client_internal
