#pragma once

#include <functional>
#include <memory>

namespace grove::client_internal {

// Runs each task at once, on an idle thread or else a new one, so that no task waits for another.
// Threads that stay idle end. Thread-safe.
class ThreadPool {
 public:
  ThreadPool();
  // Waits for every task.
  ~ThreadPool();

  // If the system has no thread to give, `task` waits for one of the pool's.
  void Post(std::function<void()> task);

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace grove::client_internal
