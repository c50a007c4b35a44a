#include "grove/client/feeder.h"

#include <algorithm>
#include <condition_variable>
#include <mutex>
#include <utility>

#include "grove/client/internal/boot_clock.h"
#include "grove/client/internal/dialer.h"
#include "grove/client/internal/durations.h"
#include "grove/client/internal/feeder_session.h"
#include "grove/client/internal/link.h"
#include "grove/client/internal/status_reporter.h"
#include "grove/client/internal/wire_check.h"
#include "grove/engine/utf8.h"

namespace grove {
namespace {

using client_internal::BootTime;
using client_internal::CheckId;
using client_internal::CheckValues;
using client_internal::Quoted;

constexpr Duration kLastFlush = std::chrono::seconds(1);
constexpr Duration kFeedCloseGrace = std::chrono::milliseconds(100);
constexpr Duration kFeedPatience = client_internal::FeederSession::kPingInterval * 5 / 4;

absl::Status CheckTarget(const std::string& tree_id, const std::string& selector) {
  if (!tree_id.empty() && !selector.empty()) {
    return absl::InvalidArgumentError("give a tree_id or a selector, not both");
  }
  if (!utf8::IsValid(selector)) {
    return absl::InvalidArgumentError("the selector is not UTF-8");
  }
  return tree_id.empty() ? absl::OkStatus() : CheckId("tree_id", tree_id);
}

absl::Status Check(const Reading& reading) {
  absl::Status status = CheckTarget(reading.tree_id, reading.selector);
  status.Update(CheckValues(reading.values.proto()));
  for (const auto& [key, value] : reading.values.proto().fields()) {
    status.Update(CheckId("a key", key));
  }
  if (reading.ttl && *reading.ttl <= Duration::zero()) {
    status.Update(absl::InvalidArgumentError("ttl must be positive"));
  }
  if (reading.on_expiry.empty()) return status;
  status.Update(CheckValues(reading.on_expiry.proto()));
  if (!reading.ttl) status.Update(absl::InvalidArgumentError("on_expiry requires a ttl"));
  for (const auto& [key, value] : reading.on_expiry.proto().fields()) {
    if (reading.values.Has(key)) continue;
    status.Update(
        absl::InvalidArgumentError("on_expiry has " + Quoted(key) + ", but values do not"));
  }
  return status;
}

}  // namespace

class Feeder::Impl final : private client_internal::Link::Protocol {
 public:
  Impl(client_internal::Dialer dialer, FeederOptions options)
      : options_(std::move(options)),
        session_(options_.feeder_id, client_internal::NewProcessId()),
        last_problem_(
            absl::UnavailableError("no answer yet from the server at " + dialer.options().address)),
        reporter_("feeder " + Quoted(options_.feeder_id), options_.on_status),
        link_(std::move(dialer), "/grove.v1.RobotService/Feed", *this, mutex_, kFeedPatience) {}

  ~Impl() {
    std::unique_lock lock(mutex_);
    AwaitDelivery(lock, kLastFlush, /*through_failures=*/false);
    lock.unlock();
    link_.Close(kFeedCloseGrace);
  }

  absl::Status Send(const Reading& reading) {
    const Time boot_now = BootTime();
    const Time now = Clock::now();
    if (absl::Status status = Check(reading); !status.ok()) return status;
    const bool own_target = reading.tree_id.empty() && reading.selector.empty();
    v1::Reading proto;
    proto.set_tree_id(own_target ? options_.tree_id : reading.tree_id);
    proto.set_selector(own_target ? options_.selector : reading.selector);
    if (proto.tree_id().empty() && proto.selector().empty()) {
      return absl::InvalidArgumentError("the reading or the feeder needs a tree_id or a selector");
    }
    *proto.mutable_values() = reading.values.proto();
    if (reading.ttl) *proto.mutable_ttl() = client_internal::ToProto(*reading.ttl);
    if (!reading.on_expiry.empty()) *proto.mutable_on_expiry() = reading.on_expiry.proto();

    const std::lock_guard lock(mutex_);
    if (!refusal_.ok() || reading.values.empty()) return refusal_;
    const Time taken_at =
        reading.taken_at
            ? suspends_.ToBootTime(std::clamp(*reading.taken_at, now - std::chrono::years(1), now))
            : boot_now;
    session_.Put(std::move(proto), std::min(taken_at, boot_now));
    link_.Pump(BootTime());
    return absl::OkStatus();
  }

  absl::Status Flush(Duration timeout) {
    std::unique_lock lock(mutex_);
    const bool delivered = AwaitDelivery(lock, timeout, /*through_failures=*/true);
    if (!refusal_.ok()) return refusal_;
    if (delivered) return std::exchange(first_rejection_, absl::OkStatus());
    if (!session_.connected()) return last_problem_;
    return absl::DeadlineExceededError("the server has not answered for the readings");
  }

 private:
  bool AwaitDelivery(std::unique_lock<std::mutex>& lock, Duration timeout, bool through_failures) {
    const uint64_t target = session_.last_put();
    if (session_.delivered() >= target) return true;
    session_.RequestAnswer();
    link_.Pump(BootTime());
    changed_.wait_until(lock, client_internal::After(Clock::now(), timeout), [&] {
      return session_.delivered() >= target || !refusal_.ok() || (down_ && !through_failures);
    });
    return session_.delivered() >= target;
  }

  void OnOpened(Time now) override { session_.OnStreamOpened(now); }

  void OnClosed(const absl::Status& status, bool final) override {
    session_.OnStreamClosed();
    if (final) refusal_ = status;
    last_problem_ = status;
    down_ = true;
    reporter_.Report(status);
    changed_.notify_all();
  }

  void OnRequestLimit(size_t limit) override { session_.OnRequestLimit(limit); }

  google::protobuf::MessageLite& inbox() override { return response_; }

  void OnMessage(Time now) override {
    const bool was_connected = session_.connected();
    session_.OnResponse(response_, now);
    down_ = !session_.connected();
    if (!was_connected && session_.connected()) reporter_.Report(absl::OkStatus());
    for (const std::string& why : session_.TakeDropped()) Reject(absl::ResourceExhaustedError(why));
    for (const v1::Error& error : response_.rejected()) {
      Reject({static_cast<absl::StatusCode>(error.code()), error.message()});
    }
    changed_.notify_all();
  }

  void Reject(const absl::Status& rejection) {
    first_rejection_.Update(rejection);
    reporter_.Report(rejection);
  }

  void OnTime(Time now) override {
    suspends_.Look();
    session_.OnTime(now);
  }

  const google::protobuf::MessageLite* NextMessage(Time now) override {
    request_ = session_.NextRequest(now);
    return request_ ? &*request_ : nullptr;
  }

  bool streaming() const override { return session_.streaming(); }
  Time next_deadline() const override { return session_.next_deadline(); }

  const FeederOptions options_;
  std::mutex mutex_;
  std::condition_variable changed_;
  client_internal::FeederSession session_;
  client_internal::SuspendLog suspends_;
  // The last attempt failed, and no later one has been answered.
  bool down_ = false;
  absl::Status last_problem_;
  absl::Status refusal_;
  absl::Status first_rejection_;
  v1::FeedResponse response_;
  std::optional<v1::FeedRequest> request_;
  client_internal::StatusReporter reporter_;
  client_internal::Link link_;
};

absl::StatusOr<Feeder> Feeder::Connect(const ConnectionOptions& connection, FeederOptions options) {
  absl::StatusOr<client_internal::Dialer> dialer = client_internal::Dialer::Create(connection);
  absl::Status status = CheckId("feeder_id", options.feeder_id);
  status.Update(CheckTarget(options.tree_id, options.selector));
  status.Update(dialer.status());
  if (!status.ok()) return status;
  return Feeder(std::make_unique<Impl>(*std::move(dialer), std::move(options)));
}

Feeder::Feeder(std::unique_ptr<Impl> impl) : impl_(std::move(impl)) {}
Feeder::Feeder(Feeder&&) noexcept = default;
Feeder& Feeder::operator=(Feeder&&) noexcept = default;
Feeder::~Feeder() = default;

absl::Status Feeder::Set(const Values& values, Duration ttl) {
  return Send({.values = values, .ttl = ttl});
}

absl::Status Feeder::Set(const Values& values) { return Send({.values = values}); }

absl::Status Feeder::Send(const Reading& reading) { return impl_->Send(reading); }

absl::Status Feeder::Flush(Duration timeout) { return impl_->Flush(timeout); }

}  // namespace grove
