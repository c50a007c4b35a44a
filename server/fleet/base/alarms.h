#pragma once

#include <cstdint>
#include <utility>

#include "absl/container/btree_map.h"
#include "server/fleet/base/types.h"

namespace grove::fleet {

class Alarm;

class AlarmClock {
 public:
  Time next() const { return armed_.empty() ? kNever : armed_.begin()->first.first; }
  // Rings the earliest alarm if it is due, and says whether it was.
  bool RingOne(Time now);

 private:
  friend class Alarm;
  using Key = std::pair<Time, uint64_t>;

  absl::btree_map<Key, Alarm*> armed_;
  uint64_t count_ = 0;
};

// Something with a deadline. It must not outlive its clock.
class Alarm {
 public:
  explicit Alarm(AlarmClock& clock) : clock_(clock) {}
  Alarm(const Alarm&) = delete;
  Alarm& operator=(const Alarm&) = delete;
  virtual ~Alarm() { Disarm(); }

 protected:
  // Rings at `time` or earlier. A deadline that keeps moving away thus costs nothing, and Ring must
  // check what is really due.
  void RingBy(Time time) {
    if (time < key_.first) Arm(time);
  }

 private:
  friend class AlarmClock;

  virtual void Ring() = 0;
  void Arm(Time time);
  void Disarm();

  AlarmClock& clock_;
  AlarmClock::Key key_ = {kNever, 0};
};

}  // namespace grove::fleet
