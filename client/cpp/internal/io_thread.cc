#include "grove/client/internal/io_thread.h"

#include <algorithm>

#include "grove/client/internal/boot_clock.h"

namespace grove::client_internal {
namespace {

Duration LongestWait(Time deadline) {
  return std::clamp(deadline - BootTime(), Duration::zero(), kResumeCheckInterval);
}

}  // namespace

gpr_timespec SteadyDeadline(Duration from_now) {
  const std::chrono::nanoseconds left = std::min<Duration>(from_now, std::chrono::years(100));
  return gpr_time_add(gpr_now(GPR_CLOCK_MONOTONIC),
                      gpr_time_from_nanos(left.count(), GPR_TIMESPAN));
}

IoThread::Polling::Polling(IoThread& thread) : thread_(thread) {
  const std::lock_guard lock(thread_.mutex_);
  if (++thread_.pollings_ == 1) thread_.roused_.notify_one();
}

IoThread::Polling::~Polling() {
  const std::lock_guard lock(thread_.mutex_);
  --thread_.pollings_;
}

std::shared_ptr<IoThread> IoThread::Shared() {
  static std::mutex mutex;
  static std::weak_ptr<IoThread> current;
  const std::lock_guard lock(mutex);
  std::shared_ptr<IoThread> thread = current.lock();
  if (!thread) current = thread = std::make_shared<IoThread>();
  return thread;
}

IoThread::IoThread() : thread_([this] { Run(); }) {}

IoThread::~IoThread() {
  const Polling to_see_the_shutdown(*this);
  queue_.Shutdown();
  thread_.join();
}

void IoThread::Schedule(Timer& timer, Time due) {
  const std::lock_guard lock(mutex_);
  if (due == timer.due_) return;
  timers_.erase({std::exchange(timer.due_, due), &timer});
  if (due != Time::max()) timers_.emplace(due, &timer);
  if (due >= sleeping_until_) return;
  if (dozing_) {
    roused_.notify_one();
  } else if (!std::exchange(alarm_set_, true)) {
    alarm_.Set(&queue_, gpr_inf_past(GPR_CLOCK_MONOTONIC), &alarm_);
  }
}

void IoThread::Run() {
  while (true) {
    const Time due = FireTimers();
    if (Doze(due)) continue;
    void* tag = nullptr;
    bool ok = false;
    const auto status = queue_.AsyncNext(&tag, &ok,
                                         due == Time::max() ? gpr_inf_future(GPR_CLOCK_MONOTONIC)
                                                            : SteadyDeadline(LongestWait(due)));
    if (status == grpc::CompletionQueue::SHUTDOWN) return;
    const bool event = status == grpc::CompletionQueue::GOT_EVENT;
    {
      const std::lock_guard lock(mutex_);
      sleeping_until_ = Time::min();
      if (event && tag == &alarm_) alarm_set_ = false;
    }
    if (event && tag != &alarm_) static_cast<Tag*>(tag)->OnComplete(ok);
  }
}

bool IoThread::Doze(Time until) {
  std::unique_lock lock(mutex_);
  if (pollings_ > 0 || alarm_set_) return false;
  dozing_ = true;
  if (until == Time::max()) {
    roused_.wait(lock);
  } else {
    roused_.wait_for(lock, LongestWait(until));
  }
  dozing_ = false;
  sleeping_until_ = Time::min();
  return true;
}

Time IoThread::FireTimers() {
  const Time now = BootTime();
  std::unique_lock lock(mutex_);
  while (!timers_.empty() && timers_.begin()->first <= now) {
    Timer& timer = *timers_.begin()->second;
    timers_.erase(timers_.begin());
    timer.due_ = Time::max();
    lock.unlock();
    timer.OnDue();
    lock.lock();
  }
  return sleeping_until_ = timers_.empty() ? Time::max() : timers_.begin()->first;
}

}  // namespace grove::client_internal
