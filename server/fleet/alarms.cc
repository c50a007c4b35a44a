#include "server/fleet/alarms.h"

#include "server/fleet/fleet.h"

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

Wait::Wait(Fleet& fleet)
    : Alarm(fleet.alarms),
      pool_(fleet.waits),
      number_(pool_.empty() ? 0 : pool_.rbegin()->first + 1) {}

std::weak_ptr<Wait> Wait::Begin(Fleet& fleet, Time deadline, size_t signals,
                                std::function<void()> finish) {
  auto wait = std::make_shared<Wait>(fleet);
  wait->signals_ = signals;
  wait->finish_ = std::move(finish);
  wait->RingBy(deadline);
  fleet.waits.emplace(wait->number_, wait);
  return wait;
}

void Wait::Signal() {
  if (--signals_ == 0) Ring();
}

void Wait::Ring() {
  const auto keep_alive = pool_.extract(number_);
  finish_();
}

void WaitList::Add(std::weak_ptr<Wait> wait) {
  std::erase_if(waits_, [](const std::weak_ptr<Wait>& old) { return old.expired(); });
  waits_.push_back(std::move(wait));
}

void WaitList::SignalAll() {
  for (const std::weak_ptr<Wait>& weak : std::exchange(waits_, {})) {
    if (const std::shared_ptr<Wait> wait = weak.lock()) wait->Signal();
  }
}

}  // namespace grove::fleet
