#include "server/fleet/base/alarms.h"

namespace grove::fleet {

bool AlarmClock::RingOne(Time now) {
  if (next() > now) return false;
  Alarm* alarm = armed_.begin()->second;
  alarm->Disarm();
  alarm->Ring();
  return true;
}

void Alarm::Arm(Time time) {
  Disarm();
  key_ = {time, ++clock_.count_};
  clock_.armed_.emplace(key_, this);
}

void Alarm::Disarm() {
  if (key_.first != kNever) clock_.armed_.erase(key_);
  key_.first = kNever;
}

}  // namespace grove::fleet
