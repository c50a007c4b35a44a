#include "server/fleet/base/waits.h"

namespace grove::fleet {

class Waits::Wait final : public Alarm {
 public:
  Wait(Waits& owner, Key key, Time deadline, size_t signals, std::function<void()> finish)
      : Alarm(owner.alarms_),
        owner_(owner),
        key_(std::move(key)),
        signals_(signals),
        finish_(std::move(finish)) {
    RingBy(deadline);
  }

  void Signal() {
    if (--signals_ == 0) Ring();
  }

 private:
  void Ring() override {
    const auto keep_alive = owner_.waits_.extract(key_);
    finish_();
  }

  Waits& owner_;
  const Key key_;
  size_t signals_;
  std::function<void()> finish_;
};

Waits::Handle Waits::Begin(StreamId call, Time deadline, size_t signals,
                           std::function<void()> finish) {
  const Key key(call, ++count_);
  return waits_[key] = std::make_shared<Wait>(*this, key, deadline, signals, std::move(finish));
}

void Waits::Abandon(StreamId call) {
  waits_.erase(waits_.lower_bound({call, 0}), waits_.lower_bound({call + 1, 0}));
}

void WaitList::Add(Waits::Handle wait) {
  if (waits_.size() == waits_.capacity()) {
    std::erase_if(waits_, [](const Waits::Handle& old) { return old.expired(); });
    waits_.reserve(2 * waits_.size());
  }
  waits_.push_back(std::move(wait));
}

void WaitList::SignalAll() {
  for (const Waits::Handle& handle : std::exchange(waits_, {})) {
    if (const auto wait = handle.lock()) wait->Signal();
  }
}

}  // namespace grove::fleet
