#include "server/fleet/durable/ledger.h"

#include <fmt/format.h>

#include "server/store/stored.pb.h"

namespace grove::fleet {
namespace {

constexpr Duration kRetryInterval = std::chrono::milliseconds(500);
// The most that a crash can add to a timer.
constexpr Duration kClockInterval = std::chrono::seconds(1);

}  // namespace

Ledger::Ledger(Context& context, bool durable)
    : Alarm(context.alarms), context_(context), durable_(durable) {}

Ticket Ledger::Mark(Durable& thing) {
  if (durable_ && !thing.marked_) {
    thing.marked_ = true;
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
  if (durable_) RingBy(context_.now + kClockInterval);
}

void Ledger::Ring() {
  RingBy(retry_at_ > context_.now ? retry_at_ : kNever);
  if (context_.stats.trees_with_timers == 0) return;
  SaveClock();
  KeepClock();
}

std::shared_ptr<const store::Batch> Ledger::TakeBatch() {
  if (batch_ != nullptr ? retry_at_ > context_.now : !due()) return nullptr;
  if (batch_ == nullptr) batch_ = std::make_shared<const store::Batch>(Gather());
  retry_at_ = kNever;
  batch_sent_ = context_.now;
  return batch_;
}

store::Batch Ledger::Gather() {
  store::Batch batch;
  if (durable_) {
    for (Durable* thing : first_) thing->Save(batch);
  }
  size_t bytes = 0;
  while (!queue_.empty() && batch_members_.size() < context_.limits.batch_trees &&
         bytes < context_.limits.batch_bytes) {
    Durable* thing = queue_.front();
    queue_.pop_front();
    thing->marked_ = false;
    ++thing->saves_begun_;
    batch_ticket_ = thing->ticket_;
    batch_members_.push_back(thing);
    const size_t first = batch.size();
    thing->Save(batch);
    for (size_t i = first; i < batch.size(); ++i) {
      bytes += batch[i].value ? batch[i].value->size() : 0;
    }
  }
  rider_->Ride(batch);
  rider_due_ = false;
  stored::Clock clock;
  clock.set_now_at(context_.now.time_since_epoch().count());
  clock.set_unix_ns(clock.now_at() + context_.wall_offset.count());
  for (const Context::Era& era : context_.eras) {
    stored::Clock::Era& out = *clock.add_eras();
    out.set_end_at(era.end.time_since_epoch().count());
    out.set_wall_offset_ns(era.wall_offset.count());
  }
  batch.push_back({store::Table::kClock, "", clock.SerializeAsString()});
  clock_due_ = false;
  return batch;
}

void Ledger::Committed(const absl::Status& status) {
  const absl::Status earlier = health_;
  if (status.ok()) {
    if (durable_) context_.stats.commit.Add(context_.now - batch_sent_);
    health_ = absl::OkStatus();
    stored_ = batch_ticket_;
    batch_ = nullptr;
    rider_->Stored();
    for (Durable* thing : batch_members_) thing->saves_stored_ = thing->saves_begun_;
  } else {
    health_ = absl::UnavailableError(
        fmt::format("the server cannot write to its store ({}); halts still go out, and nothing "
                    "starts until it can",
                    std::string(status.message())));
    retry_at_ = context_.now + kRetryInterval;
    RingBy(retry_at_);
  }
  for (Durable* thing : batch_members_) thing->CommitEnded();
  if (health_ != earlier) {
    for (Durable* waiting : std::deque(queue_)) waiting->CommitEnded();
  }
  if (status.ok()) batch_members_.clear();
  while (!waiters_.empty() && (!status.ok() || IsStored(waiters_.begin()->first))) {
    waiters_.extract(waiters_.begin()).mapped()(health_);
  }
}

}  // namespace grove::fleet
