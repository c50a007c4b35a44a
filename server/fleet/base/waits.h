#pragma once

#include <functional>
#include <memory>
#include <utility>
#include <vector>

#include "absl/container/btree_map.h"
#include "server/fleet/base/alarms.h"

namespace grove::fleet {

// The calls that wait for some signals, or else their deadlines.
class Waits {
 public:
  class Wait;
  // Refers to a wait without keeping it.
  using Handle = std::weak_ptr<Wait>;

  explicit Waits(AlarmClock& alarms) : alarms_(alarms) {}

  size_t size() const { return waits_.size(); }
  // Calls `finish` once, unless `call` is abandoned first. `signals` must be positive.
  Handle Begin(StreamId call, Time deadline, size_t signals, std::function<void()> finish);
  void At(Time time, std::function<void()> job) { Begin(0, time, 1, std::move(job)); }
  void Abandon(StreamId call);

 private:
  using Key = std::pair<StreamId, uint64_t>;

  AlarmClock& alarms_;
  absl::btree_map<Key, std::shared_ptr<Wait>> waits_;
  uint64_t count_ = 0;
};

// The waits that one event would signal.
class WaitList {
 public:
  void Add(Waits::Handle wait);
  bool empty() const { return waits_.empty(); }
  void SignalAll();

 private:
  std::vector<Waits::Handle> waits_;
};

}  // namespace grove::fleet
