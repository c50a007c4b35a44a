#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <utility>
#include <vector>

#include "absl/container/btree_map.h"
#include "server/fleet/base.h"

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

// A call that waits for some signals, or else its deadline.
class Wait final : public Alarm {
 public:
  // Holds the waits, so that what signals them need not.
  using Pool = absl::btree_map<uint64_t, std::shared_ptr<Wait>>;

  // `finish` is called once. `signals` must be positive.
  static std::weak_ptr<Wait> Begin(Fleet& fleet, Time deadline, size_t signals,
                                   std::function<void()> finish);
  explicit Wait(Fleet& fleet);

  void Signal();

 private:
  void Ring() override;

  Pool& pool_;
  uint64_t number_;
  size_t signals_ = 0;
  std::function<void()> finish_;
};

// The waits that one event would signal.
class WaitList {
 public:
  void Add(std::weak_ptr<Wait> wait);
  bool empty() const { return waits_.empty(); }
  void SignalAll();

 private:
  std::vector<std::weak_ptr<Wait>> waits_;
};

}  // namespace grove::fleet
