#include "server/rpc/event_loop.h"

#include <future>
#include <utility>

#include "server/fleet/base/types.h"

namespace grove::rpc {
namespace {

gpr_timespec ToDeadline(Clock::time_point time) {
  if (time == Clock::time_point::max()) return gpr_inf_future(GPR_CLOCK_MONOTONIC);
  const Clock::time_point now = Clock::now();
  if (time <= now) return gpr_inf_past(GPR_CLOCK_MONOTONIC);
  return gpr_time_add(
      gpr_now(GPR_CLOCK_MONOTONIC),
      gpr_time_from_nanos(std::chrono::nanoseconds(time - now).count(), GPR_TIMESPAN));
}

}  // namespace

EventLoop::EventLoop(std::unique_ptr<grpc::ServerCompletionQueue> queue)
    : queue_(std::move(queue)) {}

EventLoop::~EventLoop() {
  if (!stopped_) Stop();
  void* tag = nullptr;
  bool ok = false;
  while (queue_->Next(&tag, &ok)) {
  }
}

void EventLoop::Run(const std::function<void()>& before,
                    const std::function<Clock::time_point()>& after) {
  // So that a busy server, whose queue is never empty, still gets to them.
  constexpr int kMostEventsBeforeJobs = 64;
  int events = 0;
  while (true) {
    const Clock::time_point wake_by = after();
    void* tag = nullptr;
    bool ok = false;
    const auto status = queue_->AsyncNext(&tag, &ok, ToDeadline(std::min(wake_by, JobsDue())));
    if (status == grpc::CompletionQueue::SHUTDOWN) return;
    before();
    if (status == grpc::CompletionQueue::GOT_EVENT) {
      static_cast<Completion*>(tag)->Complete(ok);
      if (JobsDue() == Clock::time_point::max() || ++events < kMostEventsBeforeJobs) continue;
    }
    events = 0;
    RunJobs();
  }
}

Clock::time_point EventLoop::JobsDue() const {
  if (!after_poll_.empty()) return Clock::time_point::min();
  return background_.empty() ? Clock::time_point::max() : background_rests_until_;
}

void EventLoop::RunJobs() {
  for (const std::function<void()>& job : std::exchange(after_poll_, {})) job();
  if (background_.empty()) return;
  const Clock::time_point began = Clock::now();
  if (began < background_rests_until_) return;
  do {
    const std::function<void()> job = std::move(background_.front());
    background_.pop_front();
    job();
  } while (!background_.empty() && Clock::now() < began + fleet::kSlice);
  const Clock::time_point ended = Clock::now();
  background_rests_until_ = ended + (ended - began);
}

void EventLoop::Stop() {
  const std::lock_guard lock(mutex_);
  stopped_ = true;
  queue_->Shutdown();
}

void EventLoop::Post(std::function<void()> job) {
  const std::lock_guard lock(mutex_);
  if (stopped_) return;
  posted_.push_back(std::move(job));
  if (posted_.size() > 1) return;
  wake_.Set(queue_.get(), gpr_inf_past(GPR_CLOCK_MONOTONIC), static_cast<Completion*>(this));
}

void EventLoop::PostAndWait(const std::function<void()>& job) {
  const auto done = std::make_shared<std::promise<void>>();
  Post([&job, done] {
    job();
    done->set_value();
  });
  done->get_future().wait();
}

void EventLoop::Complete(bool /*ok*/) {
  std::unique_lock lock(mutex_);
  const std::vector<std::function<void()>> jobs = std::exchange(posted_, {});
  lock.unlock();
  for (const std::function<void()>& job : jobs) job();
}

}  // namespace grove::rpc
