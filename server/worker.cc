#include "server/worker.h"

#include <pthread.h>
#include <sched.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdint>
#include <utility>

namespace grove::server {
namespace {

// Since Linux 6.6 a niced thread finishes its time slice before one that wakes may run. From 6.12,
// asking for a long slice lets those with the usual one cut in. glibc 2.36 does not wrap the call.
void MoveThreadToBackground() {
  struct SchedAttr {
    uint32_t size = sizeof(SchedAttr);
    uint32_t policy = SCHED_BATCH;
    uint64_t flags = 0;
    int32_t nice = getpriority(PRIO_PROCESS, 0) + 10;
    uint32_t priority = 0;
    uint64_t slice_ns = 100'000'000;
    uint64_t deadline = 0;
    uint64_t period = 0;
  } attributes;
  syscall(SYS_sched_setattr, 0, &attributes, 0);
}

}  // namespace

Worker::Worker(const char* name, Priority priority)
    : thread_([this, name, priority] {
        pthread_setname_np(pthread_self(), name);
        if (priority == Priority::kBackground) MoveThreadToBackground();
        Run();
      }) {}

void Worker::Post(std::function<void()> job) {
  {
    const std::lock_guard lock(mutex_);
    jobs_.push_back(std::move(job));
  }
  wake_.notify_one();
}

void Worker::Stop() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  wake_.notify_one();
  if (thread_.joinable()) thread_.join();
}

void Worker::Run() {
  while (true) {
    std::unique_lock lock(mutex_);
    wake_.wait(lock, [this] { return stopping_ || !jobs_.empty(); });
    if (stopping_) return;
    const std::function<void()> job = std::move(jobs_.front());
    jobs_.pop_front();
    lock.unlock();
    job();
  }
}

}  // namespace grove::server
