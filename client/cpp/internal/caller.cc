#include "grove/client/internal/caller.h"

#include <grpcpp/channel.h>

#include <algorithm>
#include <condition_variable>
#include <optional>

#include "grove/client/internal/durations.h"

namespace grove::client_internal {
namespace {

// How long a server may be silent before the line looks for another.
constexpr Duration kCallPatience = std::chrono::milliseconds(500);
constexpr Duration kWatchPatience = std::chrono::seconds(1);

absl::Status CallCancelled() { return absl::CancelledError("the call was cancelled"); }

void SleepFor(Duration duration, const std::stop_token& stop) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any().wait_for(lock, stop, duration, [] { return false; });
}

}  // namespace

absl::Status Caller::Invoke(Time deadline, const std::stop_token& stop, Repeat repeat,
                            const Send& send) {
  const Duration connect_timeout = line_.dialer().options().connect_timeout;
  const size_t addresses = line_.dialer().addresses().size();
  const bool stream = repeat == Repeat::kUntilFirstMessage;
  // An idle channel learns that its connection has broken only by using it. Of several servers,
  // each may also cut a call off as its fleet moves.
  size_t repeats = repeat == Repeat::kNever ? 0 : 2 * addresses - 1;
  size_t refusals = 0;
  Time refused_until = Time::max();
  Backoff backoff;
  while (true) {
    const auto connection = line_.Await(
        std::max(std::min(connect_timeout, deadline - Clock::now()), kMinReconnectDelay), stop,
        repeat == Repeat::kNever ? Line::Proof::kRecent : Line::Proof::kAny);
    if (stop.stop_requested()) return CallCancelled();
    if (!connection.ok()) return connection.status();
    Attempt attempt = Try(*connection, deadline, stop, stream ? kWatchPatience : kCallPatience,
                          /*may_cancel=*/stream || repeats > 0, send);
    const bool untouched = attempt.refusal.untouched;
    Duration pause = attempt.refusal.retry_after;
    if (absl::IsUnavailable(attempt.status)) {
      line_.Leave(*connection, untouched ? Line::Fault::kRefused : Line::Fault::kCutOff);
      if (attempt.answered || (!untouched && repeats-- == 0)) return attempt.status;
      if (untouched) {
        // Servers that only refuse are as good as none.
        refused_until = std::min(refused_until, After(Clock::now(), connect_timeout));
        if (++refusals >= addresses) pause = std::max(pause, backoff.Next());
        if (Clock::now() + pause > refused_until && refusals >= addresses) return attempt.status;
      }
    } else if (absl::IsResourceExhausted(attempt.status) && untouched) {
      pause = std::max(pause, backoff.Next());
    } else {
      return attempt.status;
    }
    if (Clock::now() + pause >= deadline) return attempt.status;
    SleepFor(pause, stop);
  }
}

Caller::Attempt Caller::Try(const std::shared_ptr<Connection>& connection, Time deadline,
                            const std::stop_token& stop, Duration patience, bool may_cancel,
                            const Send& send) {
  grpc::ClientContext context;
  line_.dialer().Authorize(context);
  if (deadline != Time::max()) context.set_deadline(SteadyDeadline(deadline - Clock::now()));
  const std::stop_callback cancel(stop, [&context] { context.TryCancel(); });
  Line::Use use(line_, connection, patience, may_cancel ? &context : nullptr);
  const grpc::Status status = send(*StubOf(connection), context, use);
  if (status.ok()) return {};
  if (status.error_code() == grpc::CANCELLED && stop.stop_requested()) return {CallCancelled()};
  return {use.Explain(status), RefusalOf(context), use.heard()};
}

std::shared_ptr<Caller::Stub> Caller::StubOf(const std::shared_ptr<Connection>& connection) {
  const std::lock_guard lock(mutex_);
  if (connection != stub_connection_) {
    stub_connection_ = connection;
    stub_ = std::make_shared<Stub>(connection->channel());
  }
  return stub_;
}

}  // namespace grove::client_internal
