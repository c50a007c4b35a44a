#include "grove/client/internal/thread_pool.h"

#include <chrono>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <system_error>
#include <thread>
#include <utility>

namespace grove::client_internal {

// Shared with the threads, which are detached.
struct ThreadPool::State {
  void Work() {
    constexpr auto kIdleLimit = std::chrono::seconds(30);
    std::unique_lock lock(mutex);
    while (true) {
      posted.wait_for(lock, kIdleLimit, [this] { return closing || !tasks.empty(); });
      --idle;
      if (tasks.empty()) break;
      std::function<void()> task = std::move(tasks.front());
      tasks.pop_front();
      lock.unlock();
      task();
      task = nullptr;
      lock.lock();
      ++idle;
    }
    if (--threads == 0) drained.notify_all();
  }

  std::mutex mutex;
  std::condition_variable posted;
  std::condition_variable drained;
  std::deque<std::function<void()>> tasks;
  size_t threads = 0;
  size_t idle = 0;
  bool closing = false;
};

ThreadPool::ThreadPool() : state_(std::make_shared<State>()) {}

ThreadPool::~ThreadPool() {
  std::unique_lock lock(state_->mutex);
  state_->closing = true;
  state_->posted.notify_all();
  state_->drained.wait(lock, [this] { return state_->threads == 0; });
}

void ThreadPool::Post(std::function<void()> task) {
  std::unique_lock lock(state_->mutex);
  state_->tasks.push_back(std::move(task));
  if (state_->tasks.size() <= state_->idle) {
    lock.unlock();
    state_->posted.notify_one();
    return;
  }
  try {
    std::thread([state = state_] { state->Work(); }).detach();
  } catch (const std::system_error&) {
    return;
  }
  ++state_->threads;
  ++state_->idle;
}

}  // namespace grove::client_internal
