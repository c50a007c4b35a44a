#include "grove/client/internal/feeder_session.h"

#include <algorithm>

#include "google/protobuf/util/message_differencer.h"
#include "grove/client/internal/durations.h"

namespace grove::client_internal {
namespace {

// Asking for an answer to every message would double the server's work.
constexpr uint64_t kMessagesPerAnswer = FeederSession::kWindow / 4;
// The two clocks' rates may differ by one part in this.
constexpr int kDriftDivisor = 100;
// A message of several readings is no larger.
constexpr size_t kMessageBytes = 256 << 10;
// At least what a message adds to each of its readings.
constexpr size_t kReadingOverhead = 48;
// So that readings which wait leave room in the window, and none is skipped.
constexpr size_t kMostHeld = FeederSession::kWindow / 2;

bool AgreeOn(const std::string& key, const google::protobuf::Struct& a,
             const google::protobuf::Struct& b) {
  const auto in_a = a.fields().find(key);
  const auto in_b = b.fields().find(key);
  if (in_a == a.fields().end()) return in_b == b.fields().end();
  return in_b != b.fields().end() &&
         google::protobuf::util::MessageDifferencer::Equals(in_a->second, in_b->second);
}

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
  if (connected()) request_limit_ = SIZE_MAX;  // The next server may take more.
  sent_before_ = std::max(sent_before_, sent_through_);
  streaming_ = false;
  anchor_.reset();
  messages_sent_ = messages_answered_ = sent_through_ = 0;
  whole_.clear();
  held_until_.reset();
  awaited_.clear();
}

void FeederSession::OnResponse(const v1::FeedResponse& response, Time now) {
  if (!streaming_) return;
  last_heard_ = now;
  pace_ = response.pace();
  if (!response.has_pace()) held_until_.reset();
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
  if (held_until_ <= now) held_until_.reset();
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
  messages_saved_ += held_until_ ? 1 : 0;
  const std::optional<Time> until = keeping_up ? MayWaitUntil(entry.reading) : std::nullopt;
  held_until_ = whole_.empty() ? until : std::min(held_until_, until);  // Unset is the least.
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
    if (held_until_ > now && !answer_wanted_) return std::nullopt;
    held_until_.reset();
    AddReadings(request);
    if (request.readings().empty() && !answer_wanted_) return std::nullopt;
    request.set_messages_saved(std::exchange(messages_saved_, 0));
  }
  ++messages_sent_;
  last_sent_ = now;
  // A ping would have no readings, and so its answer no Pace.
  const bool ping_is_near = now + FromProto(pace_.interval()) > next_ping_;
  if (first || answer_wanted_ || ping_is_near || messages_sent_ % kMessagesPerAnswer == 0) {
    request.set_sequence(messages_sent_);
    const bool all_sent = sent_through_ == last_put_;
    awaited_.emplace_back(messages_sent_, all_sent ? last_put_ : 0);
    next_ping_ = now + kPingInterval;
    if (all_sent) answer_wanted_ = false;
  }
  return request;
}

Time FeederSession::next_deadline() const {
  if (!streaming_) return Time::max();
  return std::min({next_ping_, last_heard_ + kSilenceLimit, held_until_.value_or(Time::max())});
}

std::optional<Time> FeederSession::MayWaitUntil(const v1::Reading& reading) const {
  if (pace_.tree_id().empty() || pace_.tree_id() != reading.tree_id() || !reading.has_ttl() ||
      whole_.size() >= kMostHeld) {
    return std::nullopt;
  }
  const Duration ttl = FromProto(reading.ttl());
  Time until = last_sent_ + FromProto(pace_.interval());
  for (const auto& [key, value] : reading.values().fields()) {
    const auto number = number_of_.find({reading.tree_id(), reading.selector(), key});
    if (number == number_of_.end()) return std::nullopt;
    const Entry& last = latest_.at(number->second);
    const bool unread = std::count(pace_.unread_keys().begin(), pace_.unread_keys().end(), key) > 0;
    if (FromProto(last.reading.ttl()) != ttl ||
        !AgreeOn(key, last.reading.on_expiry(), reading.on_expiry()) ||
        !(unread || AgreeOn(key, last.reading.values(), reading.values()))) {
      return std::nullopt;
    }
    until = std::min(until, last.taken_at + ttl / 2);
  }
  return until;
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
    const auto& [number, entry] = *it++;
    const v1::Reading& reading = entry.reading;
    if (reading.has_ttl() && now - entry.taken_at >= FromProto(reading.ttl()) &&
        reading.on_expiry().fields().empty()) {
      Forget(number);
    }
  }
}

void FeederSession::Forget(uint64_t number) {
  const auto forgotten = latest_.extract(number);
  if (forgotten.empty()) return;
  const v1::Reading& reading = forgotten.mapped().reading;
  for (const auto& [key, value] : reading.values().fields()) {
    number_of_.erase({reading.tree_id(), reading.selector(), key});
  }
}

void FeederSession::Drop(uint64_t number, const v1::Reading& reading) {
  std::string first_key;
  for (const auto& [key, value] : reading.values().fields()) {
    if (first_key.empty() || key < first_key) first_key = key;
  }
  dropped_.push_back("the reading of \"" + first_key +
                     "\" is dropped: it is larger than the server's limit of " +
                     std::to_string(request_limit_) + " bytes");
  Forget(number);
}

void FeederSession::AddReadings(v1::FeedRequest& request) {
  size_t bytes = 0;
  while (sent_through_ < last_put_) {
    const auto coalesced = latest_.upper_bound(sent_through_);
    if (whole_.empty() && coalesced == latest_.end()) {
      sent_through_ = last_put_;
      return;
    }
    Entry& entry = whole_.empty() ? coalesced->second : whole_.front();
    const size_t size = entry.reading.ByteSizeLong() + kReadingOverhead;
    if (bytes > 0 && bytes + size > std::min(kMessageBytes, request_limit_)) return;
    sent_through_ = whole_.empty() ? coalesced->first : sent_through_ + 1;
    if (size > request_limit_) {
      Drop(sent_through_, entry.reading);
    } else {
      v1::Reading& reading = *request.add_readings();
      if (whole_.empty()) {
        reading = entry.reading;
      } else {
        reading.Swap(&entry.reading);
      }
      *reading.mutable_taken_at() = ToProto(EarliestServerClock(entry.taken_at));
      reading.set_repeated(sent_through_ <= sent_before_);
      bytes += size;
    }
    if (!whole_.empty()) whole_.pop_front();
  }
}

Duration FeederSession::EarliestServerClock(Time time) const {
  const Duration since = time - anchor_->arrived_at;
  return anchor_->server_clock + since - std::chrono::abs(since) / kDriftDivisor;
}

}  // namespace grove::client_internal
