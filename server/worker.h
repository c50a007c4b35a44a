#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>

namespace grove::server {

// A thread for what must not keep the event loop waiting. Jobs run in order.
class Worker {
 public:
  // A background thread gets less of a busy core, and gives way to any thread that wakes.
  enum class Priority { kNormal, kBackground };

  Worker(const char* name, Priority priority);
  ~Worker() { Stop(); }

  void Post(std::function<void()> job);
  // Waits for the job in hand, and drops the rest.
  void Stop();

 private:
  void Run();

  std::mutex mutex_;
  std::condition_variable wake_;
  std::deque<std::function<void()>> jobs_;
  bool stopping_ = false;
  std::thread thread_;
};

}  // namespace grove::server
