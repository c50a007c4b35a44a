#include "grove/client/internal/line.h"

#include <grpcpp/channel.h>

#include <algorithm>
#include <utility>

#include "absl/strings/str_join.h"
#include "google/protobuf/wrappers.pb.h"
#include "grove/client/internal/boot_clock.h"
#include "grove/client/internal/durations.h"
#include "grove/client/internal/message_stub.h"

namespace grove::client_internal {
namespace {

// The head start of a server that has fallen silent.
constexpr Duration kBenefitOfDoubt = std::chrono::milliseconds(200);
// A connection that is left within this time counts as new.
constexpr Duration kShortStay = std::chrono::seconds(2);
// A server that is stopping refuses calls for twice this long before it closes its port.
constexpr Duration kRecently = std::chrono::milliseconds(250);

// Has the wire format of grpc.health.v1's request and response, which the SDK does not link: a
// program may have its own.
using HealthMessage = google::protobuf::Int32Value;
constexpr int kNotServing = 2;

bool IsReady(const Connection& connection) {
  return connection.channel()->GetState(/*try_to_connect=*/false) == GRPC_CHANNEL_READY;
}

}  // namespace

// A health check. Whatever a server says to it, it has answered.
struct Line::Probe final : IoThread::Tag {
  Probe(Line& line, std::shared_ptr<Connection> connection)
      : line(line), polling(*line.io_), connection(std::move(connection)) {}

  void OnComplete(bool /*ok*/) override { line.OnProbed(*this); }

  void Cancel() {
    if (std::exchange(wanted, false)) context.TryCancel();
  }

  Line& line;
  const IoThread::Polling polling;
  const std::shared_ptr<Connection> connection;
  grpc::ClientContext context;
  std::unique_ptr<grpc::ClientAsyncResponseReader<HealthMessage>> reader;
  HealthMessage reply;
  grpc::Status status;
  bool wanted = true;
};

Line::Use::Use(Line& line, std::shared_ptr<Connection> connection, Duration patience,
               grpc::ClientContext* call)
    : line_(line),
      connection_(std::move(connection)),
      patience_(patience),
      call_(call),
      began_at_(BootTime()) {
  if (!line_.has_choice()) return;
  const std::lock_guard lock(line_.mutex_);
  line_.uses_.insert(this);
  line_.WakeBy(began_at_ + patience_);
}

Line::Use::~Use() {
  if (!line_.has_choice()) return;
  const std::lock_guard lock(line_.mutex_);
  line_.uses_.erase(this);
}

void Line::Use::Heard() {
  heard_ = true;
  if (!line_.has_choice()) return;
  const std::lock_guard lock(line_.mutex_);
  connection_->heard_at_ = BootTime();
  connection_->served_at_ = std::max(connection_->served_at_, began_at_);
  connection_->on_probation_ = false;
}

absl::Status Line::Use::Explain(const grpc::Status& status) const {
  if (status.error_code() == grpc::CANCELLED) {
    const std::lock_guard lock(line_.mutex_);
    if (deserted_) return line_.dialer_.Silence(connection_->address());
  }
  return line_.dialer_.Explain(status, connection_->address());
}

Line::Line(Dialer dialer, Dialer::Keepalive keepalive)
    : dialer_(std::move(dialer)), keepalive_(keepalive), benefit_of_doubt_(kBenefitOfDoubt) {}

Line::~Line() {
  std::unique_lock lock(mutex_);
  phase_ = Phase::kClosing;
  WakeBy(BootTime());
  changed_.wait(lock, [this] { return phase_ == Phase::kClosed; });
}

absl::StatusOr<std::shared_ptr<Connection>> Line::Await(Duration timeout,
                                                        const std::stop_token& stop, Proof proof) {
  std::unique_lock lock(mutex_);
  const Time now = BootTime();
  const Time since = proof == Proof::kRecent && has_choice() ? now - kRecently : Time::min();
  const auto usable = [&] { return current_ && current_->served_at_ >= since; };
  DropIfBroken();
  if (usable()) return current_;
  ++waiters_;
  const bool found = changed_.wait_until(lock, stop, After(Clock::now(), timeout), [&] {
    if (!usable()) Seek(BootTime());
    return usable();
  });
  --waiters_;
  if (!found) {
    // The search outlasts a short timeout, so that the next call does not begin it again.
    wanted_until_ = After(now, dialer_.attempt_time());
    return Problem();
  }
  return current_;
}

absl::StatusOr<std::shared_ptr<Connection>> Line::Poll(IoThread::Timer& wake) {
  const std::lock_guard lock(mutex_);
  DropIfBroken();
  if (current_) {
    pollers_.erase(&wake);
    return current_;
  }
  Seek(BootTime());
  if (std::exchange(pollers_[&wake], false)) return Problem();
  return std::shared_ptr<Connection>();
}

void Line::Withdraw(IoThread::Timer& wake) {
  const std::lock_guard lock(mutex_);
  pollers_.erase(&wake);
}

void Line::Leave(const std::shared_ptr<Connection>& connection, Fault fault) {
  const std::lock_guard lock(mutex_);
  if (connection == current_) Drop(fault);
}

void Line::OnDue() {
  const std::lock_guard lock(mutex_);
  Proceed();
}

void Line::OnProbed(Probe& probe) {
  const std::lock_guard lock(mutex_);
  if (probe.wanted) {
    const size_t address = probe.connection->address();
    const absl::Status status = probe.status.error_code() == grpc::DEADLINE_EXCEEDED
                                    ? dialer_.Silence(address)
                                    : dialer_.Explain(probe.status, address);
    if (absl::IsUnavailable(status) || (!status.ok() && !IsReady(*probe.connection))) {
      quest_->search.OnFailure(address, BootTime());
      quest_->problems[address] = status;
      if (std::ranges::none_of(quest_->problems, &absl::Status::ok)) {
        for (auto& [wake, has_failure] : pollers_) has_failure = true;
        Announce();
      }
    } else {
      quest_->search.OnAnswer(address, probe.reply.value() != kNotServing, BootTime());
      quest_->answers[address] = probe.connection;
    }
  }
  probes_.remove_if([&probe](const Probe& each) { return &each == &probe; });
  Proceed();
}

// Only the I/O thread calls it, so once it has said that the line is closed, nothing else will
// touch the line.
void Line::Proceed() {
  const Time now = BootTime();
  if (phase_ != Phase::kOpen) {
    EndQuest();
    io_->Schedule(*this, Time::max());
    if (probes_.empty()) phase_ = Phase::kClosed;
    changed_.notify_all();
    return;
  }
  if (const auto winner = quest_ ? quest_->search.winner(now) : std::nullopt) {
    Settle(quest_->answers[*winner], now);
  }
  Time due = WatchUses(now);
  if (due <= now) {
    Seek(now);
  } else if (waiters_ == 0 && pollers_.empty() && now >= wanted_until_) {
    EndQuest();
  }
  if (quest_) {
    while (const auto address = quest_->search.NextProbe(now)) StartProbe(*address, now);
    due = quest_->search.next_deadline();
  }
  io_->Schedule(*this, wake_at_ = due);
}

void Line::WakeBy(Time due) {
  if (due < wake_at_) io_->Schedule(*this, wake_at_ = due);
}

void Line::DropIfBroken() {
  if (current_ && !IsReady(*current_)) Drop(Fault::kRefused);
}

void Line::Drop(Fault fault) {
  EndQuest();
  // With one address it takes a new connection to reach another server, or a new one's address.
  const bool second_chance =
      fault == Fault::kCutOff && has_choice() && !std::exchange(current_->on_probation_, true);
  first_ = (current_->address() + (second_chance ? 0 : 1)) % dialer_.addresses().size();
  former_ = second_chance ? current_ : nullptr;
  current_ = nullptr;
  Announce();
}

void Line::Seek(Time now) {
  if (quest_) return;
  if (current_) {
    first_ = current_->address();
    former_ = current_;
  }
  const size_t count = dialer_.addresses().size();
  quest_ = Quest{Search(count, first_, current_ ? benefit_of_doubt_ : Search::kHeadStart, now), now,
                 std::vector<std::shared_ptr<Connection>>(count), std::vector<absl::Status>(count)};
  WakeBy(now);
}

void Line::EndQuest() {
  quest_.reset();
  for (Probe& probe : probes_) probe.Cancel();
}

// Returns when the first of them runs out of patience.
Time Line::WatchUses(Time now) {
  Time first = Time::max();
  for (Use* use : uses_) {
    const Time due = std::max(use->began_at_, use->connection_->heard_at_) + use->patience_;
    if (due <= now && current_ && use->connection_ != current_) Desert(*use);
    if (!use->deserted_) first = std::min(first, due);
  }
  return first;
}

void Line::StartProbe(size_t address, Time now) {
  // The oldest goes on, since the link may be slow. A later one makes way.
  bool oldest = true;
  for (Probe& probe : probes_) {
    if (!probe.wanted || probe.connection->address() != address) continue;
    if (!std::exchange(oldest, false)) probe.Cancel();
  }
  Probe& probe = probes_.emplace_back(
      *this,
      former_ && former_->address() == address
          ? std::exchange(former_, nullptr)
          : std::make_shared<Connection>(dialer_.NewChannel(address, keepalive_), address, now));
  probe.context.set_deadline(SteadyDeadline(dialer_.attempt_time()));
  probe.reader = MessageStub<HealthMessage>(probe.connection->channel())
                     .PrepareUnaryCall(&probe.context, "/grpc.health.v1.Health/Check",
                                       HealthMessage(), &io_->queue());
  probe.reader->StartCall();
  probe.reader->Finish(&probe.reply, &probe.status, static_cast<IoThread::Tag*>(&probe));
}

void Line::Settle(std::shared_ptr<Connection> winner, Time now) {
  if (current_ && current_->heard_at_ > quest_->began_at &&
      quest_->search.is_silent(current_->address())) {
    winner = current_;
  }
  if (current_ && winner != current_) {
    for (Use* use : uses_) {
      if (use->connection_ == current_) Desert(*use);
    }
    const bool short_stay = now - current_->made_at_ < kShortStay + benefit_of_doubt_;
    benefit_of_doubt_ =
        short_stay ? std::min(benefit_of_doubt_ * 2, dialer_.attempt_time()) : kBenefitOfDoubt;
  }
  current_ = std::move(winner);
  current_->heard_at_ = current_->served_at_ = now;
  EndQuest();
  Announce();
}

void Line::Desert(Use& use) {
  if (!std::exchange(use.deserted_, true) && use.call_) use.call_->TryCancel();
}

void Line::Announce() {
  changed_.notify_all();
  for (const auto& [wake, has_failure] : pollers_) io_->Schedule(*wake, BootTime());
}

absl::Status Line::Problem() const {
  std::vector<std::string> parts;
  for (size_t address = 0; address < dialer_.addresses().size(); ++address) {
    const bool failed = quest_ && !quest_->problems[address].ok();
    parts.emplace_back((failed ? quest_->problems[address] : dialer_.Silence(address)).message());
  }
  return absl::UnavailableError(absl::StrJoin(parts, "; "));
}

}  // namespace grove::client_internal
