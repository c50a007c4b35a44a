#include "server/fleet/ledger.h"

#include <fmt/core.h>

#include "server/fleet/fleet.h"
#include "server/store/stored.pb.h"

namespace grove::fleet {
namespace {

// Saving runs on the thread that sends halts, so a batch is kept small.
constexpr size_t kBatchMembers = 256;
constexpr size_t kBatchBytes = size_t{256} << 10;

constexpr Duration kRetryInterval = std::chrono::milliseconds(500);
// The most that a crash can add to a timer.
constexpr Duration kClockInterval = std::chrono::seconds(1);

}  // namespace

Ledger::Ledger(Fleet& fleet, bool durable)
    : Alarm(fleet.alarms), fleet_(fleet), durable_(durable) {}

Ticket Ledger::Touch(Durable& thing) {
  if (durable_ && !thing.queued_) {
    thing.queued_ = true;
    thing.ticket_ = ++issued_;
    queue_.push_back(&thing);
  }
  return thing.ticket_;
}

void Ledger::After(Ticket ticket, std::function<void(const absl::Status&)> done) {
  if (IsStored(ticket)) return done(absl::OkStatus());
  if (!health_.ok()) return done(health_);
  waiters_.emplace(ticket, std::move(done));
}

void Ledger::KeepClock() {
  if (durable_) RingBy(fleet_.now + kClockInterval);
}

void Ledger::Ring() {
  RingBy(retry_at_ > fleet_.now ? retry_at_ : kNever);
  if (fleet_.stats.trees_with_timers == 0) return;
  SaveClock();
  KeepClock();
}

std::shared_ptr<const store::Batch> Ledger::TakeBatch() {
  if (batch_ != nullptr) {
    if (retry_at_ > fleet_.now) return nullptr;
    retry_at_ = kNever;
    batch_sent_ = fleet_.now;
    return batch_;
  }
  if (idle()) return nullptr;

  store::Batch batch;
  size_t bytes = 0;
  while (!queue_.empty() && batch_members_.size() < kBatchMembers && bytes < kBatchBytes) {
    Durable* thing = queue_.front();
    queue_.pop_front();
    thing->queued_ = false;
    batch_ticket_ = thing->ticket_;
    batch_members_.push_back(thing);
    const size_t first = batch.size();
    thing->Save(batch);
    for (size_t i = first; i < batch.size(); ++i) {
      bytes += batch[i].value ? batch[i].value->size() : 0;
    }
  }
  stored::Clock clock;
  clock.set_now_at(fleet_.now.time_since_epoch().count());
  batch.push_back({store::Table::kClock, "", clock.SerializeAsString()});
  clock_due_ = false;
  batch_sent_ = fleet_.now;
  batch_ = std::make_shared<const store::Batch>(std::move(batch));
  return batch_;
}

void Ledger::Committed(const absl::Status& status) {
  if (status.ok()) {
    fleet_.stats.commit.Add(fleet_.now - batch_sent_);
    health_ = absl::OkStatus();
    stored_ = batch_ticket_;
    batch_ = nullptr;
  } else {
    health_ = absl::UnavailableError(
        fmt::format("the server cannot write to its store ({}); halts still go out, and nothing "
                    "starts until it can",
                    std::string(status.message())));
    retry_at_ = fleet_.now + kRetryInterval;
    RingBy(retry_at_);
  }
  for (Durable* thing : batch_members_) thing->CommitEnded();
  if (status.ok()) batch_members_.clear();
  while (!waiters_.empty() && (!status.ok() || IsStored(waiters_.begin()->first))) {
    waiters_.extract(waiters_.begin()).mapped()(health_);
  }
}

}  // namespace grove::fleet
