#include "grove/client/internal/feeder_session.h"

#include <algorithm>

#include "grove/client/internal/durations.h"

namespace grove::client_internal {
namespace {

// Asking for an answer to every message would double the server's work.
constexpr uint64_t kMessagesPerAnswer = FeederSession::kWindow / 4;
// The two clocks' rates may differ by one part in this.
constexpr int kDriftDivisor = 100;
// A message takes no further reading once it is this large.
constexpr size_t kMessageBytes = 256 << 10;

}  // namespace

FeederSession::FeederSession(std::string feeder_id, std::string process_id)
    : feeder_id_(std::move(feeder_id)), process_id_(std::move(process_id)) {}

void FeederSession::OnStreamOpened(Time now) {
  OnStreamClosed();
  ForgetExpired(now);
  streaming_ = true;
  ++attempt_;
  last_heard_ = now;
  next_ping_ = now + kPingInterval;
}

void FeederSession::OnStreamClosed() {
  streaming_ = false;
  anchor_.reset();
  messages_sent_ = messages_answered_ = sent_through_ = 0;
  whole_.clear();
  awaited_.clear();
}

void FeederSession::OnResponse(const v1::FeedResponse& response, Time now) {
  if (!streaming_) return;
  last_heard_ = now;
  // Every response gives a true bound. Keep the tightest: this one may have been slow.
  const Duration clock = FromProto(response.clock());
  if (!anchor_ || clock >= EarliestServerClock(now)) anchor_ = Anchor{clock, now};
  while (!awaited_.empty() && awaited_.front().first <= response.sequence()) {
    messages_answered_ = awaited_.front().first;
    delivered_ = std::max(delivered_, awaited_.front().second);
    awaited_.pop_front();
  }
}

void FeederSession::OnTime(Time now) {
  if (!streaming_) return;
  if (now >= last_heard_ + kSilenceLimit) {
    OnStreamClosed();
  } else if (now >= next_ping_) {
    answer_wanted_ = true;
    next_ping_ = now + kPingInterval;
  }
}

uint64_t FeederSession::Put(v1::Reading reading, Time taken_at) {
  Entry entry{std::move(reading), taken_at};
  // While the link keeps up, no change is skipped: a guard that fails briefly still halts.
  const bool keeping_up = anchor_ && sent_through_ + whole_.size() == last_put_ &&
                          messages_sent_ - messages_answered_ + whole_.size() < kWindow;
  if (keeping_up) whole_.push_back(entry);
  Remember(++last_put_, std::move(entry));
  return last_put_;
}

void FeederSession::RequestAnswer() { answer_wanted_ = true; }

std::optional<v1::FeedRequest> FeederSession::NextRequest(Time now) {
  if (!streaming_) return std::nullopt;
  v1::FeedRequest request;
  const bool first = messages_sent_ == 0;
  if (first) {
    request.set_feeder_id(feeder_id_);
    request.set_process_id(process_id_);
    request.set_attempt(attempt_);
  } else {
    if (!anchor_ || messages_sent_ - messages_answered_ >= kWindow) return std::nullopt;
    AddReadings(request);
    if (request.readings().empty() && !answer_wanted_) return std::nullopt;
  }
  ++messages_sent_;
  if (first || answer_wanted_ || messages_sent_ % kMessagesPerAnswer == 0) {
    request.set_sequence(messages_sent_);
    const bool all_sent = sent_through_ == last_put_;
    awaited_.emplace_back(messages_sent_, all_sent ? last_put_ : 0);
    next_ping_ = now + kPingInterval;
    if (all_sent) answer_wanted_ = false;
  }
  return request;
}

Time FeederSession::next_deadline() const {
  return streaming_ ? std::min(next_ping_, last_heard_ + kSilenceLimit) : Time::max();
}

void FeederSession::Remember(uint64_t number, Entry entry) {
  const v1::Reading& reading = entry.reading;
  for (const auto& [key, value] : reading.values().fields()) {
    uint64_t& holder = number_of_[{reading.tree_id(), reading.selector(), key}];
    const auto replaced = latest_.find(std::exchange(holder, number));
    if (replaced == latest_.end()) continue;
    v1::Reading& older = replaced->second.reading;
    older.mutable_values()->mutable_fields()->erase(key);
    if (older.has_on_expiry()) older.mutable_on_expiry()->mutable_fields()->erase(key);
    if (older.values().fields().empty()) latest_.erase(replaced);
  }
  if (!reading.values().fields().empty()) latest_.emplace(number, std::move(entry));
}

// Sent again, such a reading would tell the server nothing, and could replace another feeder's.
void FeederSession::ForgetExpired(Time now) {
  for (auto it = latest_.begin(); it != latest_.end() && it->first <= delivered_;) {
    const v1::Reading& reading = it->second.reading;
    if (!reading.has_ttl() || now - it->second.taken_at < FromProto(reading.ttl()) ||
        !reading.on_expiry().fields().empty()) {
      ++it;
      continue;
    }
    for (const auto& [key, value] : reading.values().fields()) {
      number_of_.erase({reading.tree_id(), reading.selector(), key});
    }
    it = latest_.erase(it);
  }
}

void FeederSession::AddReadings(v1::FeedRequest& request) {
  size_t bytes = 0;
  while (sent_through_ < last_put_ && bytes < kMessageBytes) {
    if (!whole_.empty()) {
      AddReading(request, std::move(whole_.front()));
      whole_.pop_front();
      ++sent_through_;
    } else if (const auto next = latest_.upper_bound(sent_through_); next != latest_.end()) {
      AddReading(request, next->second);
      sent_through_ = next->first;
    } else {
      sent_through_ = last_put_;
      return;
    }
    bytes += request.readings().rbegin()->ByteSizeLong();
  }
}

void FeederSession::AddReading(v1::FeedRequest& request, Entry entry) const {
  *entry.reading.mutable_taken_at() = ToProto(EarliestServerClock(entry.taken_at));
  *request.add_readings() = std::move(entry.reading);
}

Duration FeederSession::EarliestServerClock(Time time) const {
  const Duration since = time - anchor_->arrived_at;
  return anchor_->server_clock + since - std::chrono::abs(since) / kDriftDivisor;
}

}  // namespace grove::client_internal
