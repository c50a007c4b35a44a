#include "tests/bench/load/crowd/robot.h"

#include "grove/client/internal/durations.h"
#include "grove/client/internal/feeder_session.h"

namespace grove::bench {
namespace {

using client_internal::FeederSession;
using client_internal::ToProto;

v1::Hello CrowdIdentity(const std::string& id) {
  v1::Hello hello;
  hello.set_executor_id(id);
  hello.set_process_id("crowd");
  *hello.mutable_lease() = ToProto(kCrowdLease);
  hello.add_tree_ids(id);
  v1::Offer& offer = *hello.add_offers();
  offer.set_leaf("Work");
  offer.set_on_interrupt(v1::Offer::RESUME);
  return hello;
}

}  // namespace

CheapFeeder::CheapFeeder(Reactor& reactor, const Route& route, const std::string& id,
                         CrowdCommons& commons)
    : CheapLink(reactor, "/grove.v1.RobotService/Feed", route),
      commons_(commons),
      heeds_pace_(!route.released) {
  greeting_.set_feeder_id(id);
  greeting_.set_process_id("crowd");
  greeting_.set_sequence(1);
  v1::Reading& reading = *request_.add_readings();
  reading.set_tree_id(id);
  reading.mutable_ttl()->set_seconds(1);
  auto& values = *reading.mutable_values()->mutable_fields();
  values["battery"].set_number_value(80);
  values["y"].set_number_value(-3);
  position_ = &values["x"];
  guard_ = &values["IsClear"];
  guard_->set_bool_value(true);
}

void CheapFeeder::SetGuard(bool holds, Time now) {
  guard_->set_bool_value(holds);
  if (holds) return;
  unsent_ = now;
  Pump(now);
}

void CheapFeeder::OnOpened(Time now) {
  greeting_.set_attempt(greeting_.attempt() + 1);
  Queue(greeting_);
  sent_ = 1;
  answered_ = 0;
  held_.Clear();
  last_heard_ = now;
}

void CheapFeeder::OnMessage(std::string_view bytes, Time now) {
  v1::FeedResponse response;
  std::ignore = response.ParseFromArray(bytes.data(), static_cast<int>(bytes.size()));
  if (!response.rejected().empty()) throw std::runtime_error(response.rejected(0).message());
  last_heard_ = now;
  if (heeds_pace_) pace_ = client_internal::FromProto(response.pace().interval());
  answered_ = std::max(answered_, response.sequence());
  const Duration clock = client_internal::FromProto(response.clock());
  if (!anchor_) unsent_ = unsent_.value_or(now);
  if (!anchor_ || clock >= anchor_->first + (now - anchor_->second) * 99 / 100) {
    anchor_ = {clock, now};
  }
}

void CheapFeeder::OnClosed(bool refused) {
  commons_.tally.lost_connections += connected() ? 1 : 0;
  commons_.tally.refusals += refused ? 1 : 0;
  anchor_.reset();
}

Time CheapFeeder::Proceed(Time now) {
  if (next_reading_ == Time()) next_reading_ = now;
  if (now >= next_reading_) {
    unsent_ = now;
    // In its own step, so that robots that were held up together do not stay together.
    next_reading_ += commons_.feed_period * (1 + (now - next_reading_) / commons_.feed_period);
  }
  if (open() && now >= last_heard_ + FeederSession::kSilenceLimit) Cut(now);
  if (!connected() || sent_ - answered_ >= FeederSession::kWindow) return next_reading_;
  if (unsent_) SendReading(now);
  if (!held_.readings().empty() && now >= last_sent_ + pace_) Send(held_, now);
  return held_.readings().empty() ? next_reading_ : std::min(next_reading_, last_sent_ + pace_);
}

void CheapFeeder::SendReading(Time now) {
  position_->set_number_value(position_->number_value() + 1);
  const Duration since = *std::exchange(unsent_, std::nullopt) - anchor_->second;
  *request_.mutable_readings(0)->mutable_taken_at() =
      ToProto(anchor_->first + since - std::chrono::abs(since) / 100);
  const bool flipped = std::exchange(guard_sent_, guard_->bool_value()) != guard_->bool_value();
  if (held_.readings().empty() && (flipped || now >= last_sent_ + pace_))
    return Send(request_, now);
  *held_.add_readings() = request_.readings(0);
  if (flipped) Send(held_, now);
}

void CheapFeeder::Send(v1::FeedRequest& request, Time now) {
  const bool asks = ++sent_ % (FeederSession::kWindow / 4) == 0 ||
                    now + pace_ > last_asked_ + FeederSession::kPingInterval;
  if (asks) last_asked_ = now;
  last_sent_ = now;
  request.set_sequence(asks ? sent_ : 0);
  request.set_messages_saved(request.readings_size() - 1);
  Queue(request);
  held_.Clear();
}

CheapRobot::CheapRobot(Reactor& reactor, const Route& route, const std::string& id, double phase,
                       CrowdCommons& commons)
    : CheapLink(reactor, "/grove.v1.RobotService/Execute", route),
      commons_(commons),
      feeder_(reactor, route, id, commons),
      session_(CrowdIdentity(id)),
      next_work_time_(std::chrono::duration_cast<Duration>(kCrowdWorkTime * phase)) {}

void CheapRobot::Join(Time time) {
  Start(time);
  feeder_.Start(time);
}

void CheapRobot::Leave() {
  Stop();
  feeder_.Stop();
}

void CheapRobot::LoseConnections(Time now) {
  Cut(now);
  feeder_.Cut(now);
}

void CheapRobot::Flip(Time now) {
  if (!working() || flipped_ || action_ends_ - now < kCrowdWorkTime / 5) return;
  flipped_ = now;
  feeder_.SetGuard(false, now);
}

void CheapRobot::OnMessage(std::string_view bytes, Time now) {
  v1::ExecuteResponse response;
  std::ignore = response.ParseFromArray(bytes.data(), static_cast<int>(bytes.size()));
  session_.OnTime(now);
  Obey(Source::kDeadMansSwitch, now);
  session_.OnResponse(response, now);
  welcomed_ |= response.has_welcome();
  Obey(Source::kServer, now);
}

void CheapRobot::OnClosed(bool refused) {
  commons_.tally.lost_connections += std::exchange(welcomed_, false) ? 1 : 0;
  commons_.tally.refusals += refused ? 1 : 0;
  session_.OnStreamClosed();
}

Time CheapRobot::Proceed(Time now) {
  session_.OnTime(now);
  Obey(Source::kDeadMansSwitch, now);
  if (action_ && now >= action_ends_) {
    ++commons_.tally.finished;
    EndAction(v1::Report::FINISHED, now);
  }
  if (open() && !session_.streaming()) Cut(now);
  while (const std::optional<v1::ExecuteRequest> request = session_.NextRequest(now)) {
    Queue(*request);
  }
  return std::min(session_.next_deadline(), action_ ? action_ends_ : Time::max());
}

void CheapRobot::Obey(Source source, Time now) {
  while (const std::optional<v1::ExecuteResponse> command = session_.NextCommand()) {
    if (command->has_start()) {
      action_ = command->start().execution_id();
      action_ends_ = now + std::exchange(next_work_time_, kCrowdWorkTime);
    } else if (command->has_halt()) {
      commons_.tally.lost_leases += source == Source::kDeadMansSwitch ? 1 : 0;
      commons_.tally.false_halts += source == Source::kServer && !flipped_ ? 1 : 0;
      EndAction(v1::Report::HALTED, now);
    }
  }
}

void CheapRobot::EndAction(v1::Report::State state, Time now) {
  v1::Report end;
  end.set_execution_id(*std::exchange(action_, std::nullopt));
  end.set_state(state);
  if (state == v1::Report::FINISHED) end.set_status(v1::SUCCESS);
  session_.OnEnded(end);
  if (!flipped_) return;
  commons_.tally.halts.push_back((now - *std::exchange(flipped_, std::nullopt)) /
                                 std::chrono::duration<double, std::micro>(1));
  feeder_.SetGuard(true, now);
}

}  // namespace grove::bench
