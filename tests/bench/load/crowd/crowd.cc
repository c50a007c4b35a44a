#include "tests/bench/load/crowd/crowd.h"

#include <algorithm>

#include "tests/bench/load/support.h"

namespace grove::bench {

Crowd::Crowd(const std::string& address) {
  server_.sin_family = AF_INET;
  server_.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
  server_.sin_port = htons(std::stoi(address.substr(address.rfind(':') + 1)));
  const std::lock_guard lock(reactor_.mutex());
  reactor_.WakeBy(*this, Clock::now());
}

void Crowd::Grow(int count, Duration time, Sdk sdk) {
  constexpr uint32_t kFirstSource = INADDR_LOOPBACK + (1 << 16);
  const int joining = count - static_cast<int>(present_.size());
  const Time begun = Clock::now();
  for (int i = 0; i < joining; ++i) {
    const std::lock_guard lock(reactor_.mutex());
    const int number = static_cast<int>(robots_.size());
    const CheapLink::Route route = {.server = server_,
                                    .source = {htonl(kFirstSource + number)},
                                    .released = sdk == Sdk::kReleased};
    const double phase = std::uniform_real_distribution<>()(random_);
    present_.push_back(&robots_.emplace_back(reactor_, route, TreeId(number), phase, commons_));
    present_.back()->Join(begun + time * i / joining);
  }
}

void Crowd::Shrink(int count) {
  while (std::ssize(present_) > count) {
    const std::lock_guard lock(reactor_.mutex());
    present_.back()->Leave();
    present_.pop_back();
  }
}

void Crowd::SetFeedPeriod(Duration period) {
  const std::lock_guard lock(reactor_.mutex());
  commons_.feed_period = period;
}

void Crowd::LoseConnections() {
  const std::lock_guard lock(reactor_.mutex());
  const Time now = Clock::now();
  for (CheapRobot* robot : present_) robot->LoseConnections(now);
}

int Crowd::Count(bool (CheapRobot::*state)() const) {
  const std::lock_guard lock(reactor_.mutex());
  return static_cast<int>(std::ranges::count_if(present_, state));
}

int Crowd::connected() { return Count(&CheapRobot::connected); }
int Crowd::working() { return Count(&CheapRobot::working); }

CrowdTally Crowd::TakeTally() {
  const std::lock_guard lock(reactor_.mutex());
  const Time now = Clock::now();
  for (const CheapRobot* robot : present_) {
    const Duration waited = now - robot->flipped().value_or(now);
    if (waited > 1s) commons_.tally.halts.push_back(Microseconds(waited));
  }
  return std::exchange(commons_.tally, {});
}

void Crowd::OnDue(Time now) {
  // Looks further, for a crowd of which most are kept out.
  for (int tries = 0; tries < 8 && !present_.empty(); ++tries) {
    CheapRobot& robot = *present_[random_() % present_.size()];
    robot.Flip(now);
    if (robot.flipped() == now) break;
  }
  reactor_.WakeBy(*this, now + 15ms + 1us * (random_() % 10'000));
}

}  // namespace grove::bench
