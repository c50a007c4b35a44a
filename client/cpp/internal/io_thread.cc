#include "grove/client/internal/io_thread.h"

#include <algorithm>

#include "grove/client/internal/boot_clock.h"

namespace grove::client_internal {
namespace {

// On gRPC's steady clock; its std::chrono deadlines move with the date.
gpr_timespec SteadyDeadline(Time deadline) {
  if (deadline == Time::max()) return gpr_inf_future(GPR_CLOCK_MONOTONIC);
  const std::chrono::nanoseconds left =
      std::clamp(deadline - BootTime(), Duration::zero(), kResumeCheckInterval);
  return gpr_time_add(gpr_now(GPR_CLOCK_MONOTONIC),
                      gpr_time_from_nanos(left.count(), GPR_TIMESPAN));
}

}  // namespace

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
  queue_.Shutdown();
  thread_.join();
}

void IoThread::Schedule(Timer& timer, Time due) {
  const std::lock_guard lock(mutex_);
  if (due == timer.due_) return;
  timers_.erase({std::exchange(timer.due_, due), &timer});
  if (due != Time::max()) timers_.emplace(due, &timer);
  if (due < sleeping_until_ && !std::exchange(alarm_set_, true)) {
    alarm_.Set(&queue_, gpr_inf_past(GPR_CLOCK_MONOTONIC), &alarm_);
  }
}

void IoThread::Run() {
  while (true) {
    void* tag = nullptr;
    bool ok = false;
    const auto status = queue_.AsyncNext(&tag, &ok, SteadyDeadline(FireTimers()));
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
