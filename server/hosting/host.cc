#include "server/hosting/host.h"

#include <fmt/format.h>

#include <future>
#include <random>

#include "server/store/data_directory.h"

namespace grove::hosting {
namespace {

uint64_t BootId() {
  std::random_device random;
  return std::uniform_int_distribution<uint64_t>()(random);
}

}  // namespace

Host::Host(Charter charter, rpc::Outlet& outlet, Post post)
    : charter_(std::move(charter)),
      outlet_(outlet),
      post_(std::move(post)),
      event_log_(charter_.fleet == store::kDefaultFleet ? "" : charter_.fleet),
      fleet_(*this, charter_.limits, charter_.council.durable(), BootId()),
      backend_{fleet_,
               *this,
               compiler_,
               robots_parser_,
               viewer_,
               [this](std::function<void()> job) {
                 post_([this, job = std::move(job)] {
                   if (phase_ != Phase::kEnded) job();
                 });
               },
               [this](server::Inspection inspection) { Inspect(inspection); },
               charter_.pacing} {}

void Host::StopThreads() {
  for (server::Worker* worker : {&viewer_, &robots_parser_, &writer_, &compiler_}) worker->Stop();
  for (HistoryLane& lane : history_) lane.worker.Stop();
}

void Host::Start() {
  writer_.Post([this] { backend_.post([this, status = Restore()] { Begin(status); }); });
}

absl::Status Host::Restore() {
  GROVE_ASSIGN_OR_RETURN(store_, charter_.council.OpenStore(charter_.fleet, charter_.tenure.epoch));
  GROVE_RETURN_IF_ERROR(fleet_.Restore(*store_, server::UnixTime()));
  for (HistoryLane& lane : history_) {
    GROVE_ASSIGN_OR_RETURN(lane.reader, store_->OpenHistory());
  }
  return absl::OkStatus();
}

void Host::Begin(const absl::Status& restored) {
  if (!restored.ok()) return Drop(restored);
  origin_ = server::SinceBoot() - fleet_.now().time_since_epoch();
  phase_ = Phase::kServing;
  BeforeEvent();
  if (charter_.tenure.went_back) {
    if (const absl::Status status = PauseAll(); !status.ok()) return Drop(status);
  }
  if (phase_ == Phase::kServing) charter_.report({Report::Kind::kRestored});
}

absl::Status Host::PauseAll() {
  v1::PauseRequest request;
  request.set_hold_id("store-went-back");
  request.set_selector("*");
  request.set_reason(
      "the database has lost commits that it had acknowledged, so actions may run again and Pauses "
      "may be gone: compare the robots with their trees, then resume");
  request.mutable_wait();
  Note(server::LogLevel::kError, "fleet_paused", request.reason());
  return fleet_.Pause(request,
                      {.id = UINT64_MAX, .principal = std::make_shared<fleet::Principal>()},
                      [](const absl::StatusOr<v1::HaltResponse>&) {});
}

void Host::Stop() {
  if (phase_ != Phase::kServing) return;
  phase_ = Phase::kStopping;
  fleet_.SaveClock();
}

void Host::Drop(const absl::Status& why) {
  if (phase_.exchange(Phase::kEnded) == Phase::kEnded) return;
  charter_.council.Witness(charter_.fleet, charter_.tenure.commits + commits_);
  charter_.report({Report::Kind::kEnded, why});
}

void Host::BeforeEvent() {
  const fleet::Duration since_boot = server::SinceBoot();
  if (!charter_.lease->HoldsAt(since_boot)) {
    return Drop(absl::AbortedError("this server's lease has run out"));
  }
  // While it stops, time stands still, so that changes come to an end and can all be stored.
  if (phase_ != Phase::kServing) return;
  const fleet::Duration elapsed = since_boot - origin_;
  // Only when the system clock is set, so that a `since` reads the same each time.
  constexpr auto kClockStep = std::chrono::milliseconds(100);
  const fleet::Duration offset = server::UnixTime() - elapsed;
  if (std::chrono::abs(offset - fleet_.wall_offset()) > kClockStep) fleet_.SetWallOffset(offset);
  fleet_.AdvanceTo(fleet::Time(elapsed));
}

rpc::Clock::time_point Host::AfterEvent() {
  if (phase_ == Phase::kRestoring || phase_ == Phase::kEnded) return rpc::Clock::time_point::max();
  const rpc::Clock::time_point now = rpc::Clock::now();
  const rpc::Clock::time_point commit_at = Commit(now);
  while (const std::shared_ptr<fleet::HistoryReads> reads = fleet_.TakeReads()) {
    HistoryLane& lane = history_[reads->urgent ? 0 : 1];
    lane.worker.Post([this, &lane, reads] {
      reads->Perform(*lane.reader);
      backend_.post([this, reads] { fleet_.ReadsDone(*reads); });
    });
  }
  event_log_.Flush();
  if (phase_ == Phase::kStopping) {
    if (fleet_.all_stored() || !fleet_.store_health().ok()) Drop(absl::OkStatus());
    return commit_at;
  }
  const fleet::Time alarm = fleet_.next_alarm();
  if (alarm == fleet::kNever) return commit_at;
  // The loop sleeps on the steady clock, so only a short sleep notices a suspension.
  constexpr fleet::Duration kLongestSleep = std::chrono::milliseconds(250);
  const fleet::Duration left = origin_ + alarm.time_since_epoch() - server::SinceBoot();
  return std::min(commit_at, now + std::min(left, kLongestSleep));
}

// A commit costs as much CPU as ten messages, however small it is. So in a large fleet the changes
// after a small one gather for a while.
rpc::Clock::time_point Host::Commit(rpc::Clock::time_point now) {
  constexpr size_t kSmallBatch = 64;
  constexpr auto kGapForEachStream = std::chrono::microseconds(5);
  constexpr int64_t kStreamsForLongestGap = 2000;
  if (now < next_commit_) return next_commit_;
  if (std::shared_ptr<const store::Batch> batch = fleet_.TakeBatch()) {
    const int64_t streams = std::min<int64_t>(backend_.robot_streams, kStreamsForLongestGap);
    if (batch->size() < kSmallBatch) next_commit_ = now + kGapForEachStream * streams;
    writer_.Post([this, batch = std::move(batch)] {
      backend_.post([this, status = store_->Commit(*batch)] { Committed(status); });
    });
  }
  return rpc::Clock::time_point::max();
}

void Host::Committed(const absl::Status& status) {
  if (charter_.council.shared() && (absl::IsAborted(status) || absl::IsDataLoss(status))) {
    return Drop(status);
  }
  if (status.ok()) ++commits_;
  const bool was_healthy = fleet_.store_health().ok();
  fleet_.Committed(status);
  if (status.ok() == was_healthy) return;
  charter_.report({Report::Kind::kStoreHealth, status});
  if (status.ok()) return Note(server::LogLevel::kInfo, "store_recovered", "writes succeed again");
  Note(server::LogLevel::kError, "store_failed", std::string(status.message()));
}

// A job that is dropped breaks its promise, which also ends the wait.
void Host::Inspect(server::Inspection inspection) {
  auto done = std::make_shared<std::promise<void>>();
  const std::future<void> inspected = done->get_future();
  backend_.post([this, inspection, done = std::move(done)] { inspection(fleet_); });
  inspected.wait();
}

void Host::Note(server::LogLevel level, std::string_view event, const std::string& message) const {
  if (charter_.fleet == store::kDefaultFleet) return server::Log(level, event, message);
  server::Log(level, event, fmt::format("fleet {}: {}", charter_.fleet, message));
}

void Host::Send(fleet::StreamId stream, const v1::ExecuteResponse& message) {
  if (!MaySend()) return;
  if (!message.has_welcome()) return outlet_.Send(stream, message);
  v1::ExecuteResponse stamped = message;
  stamped.mutable_welcome()->set_epoch(charter_.tenure.epoch);
  outlet_.Send(stream, stamped);
}

void Host::Send(fleet::StreamId stream, const v1::FeedResponse& message) {
  if (MaySend()) outlet_.Send(stream, message);
}

void Host::Send(rpc::CallId id, const google::protobuf::MessageLite& message) {
  if (MaySend()) outlet_.Send(id, message);
}

void Host::Finish(rpc::CallId id, const absl::Status& status) {
  if (MaySend()) outlet_.Finish(id, status);
}

void Host::Close(fleet::StreamId stream, const absl::Status& status) {
  Finish(stream, status);
  Note(absl::IsAborted(status) ? server::LogLevel::kDebug : server::LogLevel::kWarning,
       "stream_closed", status.ToString());
}

void Host::AwaitDrain(rpc::CallId id) { outlet_.AwaitDrain(id); }

void Host::Dispose(std::shared_ptr<const void> garbage) {
  compiler_.Post([garbage = std::move(garbage)] {});
}

void Host::Log(const v1::Event& event) {
  if (phase_ != Phase::kEnded) event_log_.Add(event);
}

}  // namespace grove::hosting
