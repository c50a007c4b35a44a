#pragma once

#include <grpcpp/alarm.h>
#include <grpcpp/completion_queue.h>

#include <chrono>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <vector>

namespace grove::rpc {

using Clock = std::chrono::steady_clock;

// What a completion queue hands back.
class Completion {
 public:
  virtual void Complete(bool ok) = 0;

 protected:
  ~Completion() = default;
};

// One thread's completion queue. A sensor's message is read, its tree ticked and the halt written
// here, with no hand-off between threads.
class EventLoop final : private Completion {
 public:
  explicit EventLoop(std::unique_ptr<grpc::ServerCompletionQueue> queue);
  EventLoop(const EventLoop&) = delete;
  EventLoop& operator=(const EventLoop&) = delete;
  ~EventLoop();

  grpc::ServerCompletionQueue* queue() const { return queue_.get(); }

  // Handles events until Stop. Calls `before` ahead of each, and `after` behind it to learn by when
  // to wake again.
  void Run(const std::function<void()>& before, const std::function<Clock::time_point()>& after);
  // On the loop, once the gRPC server has shut down.
  void Stop();
  // From any thread. Dropped after Stop.
  void Post(std::function<void()> job);
  // From another thread, while the loop runs.
  void PostAndWait(const std::function<void()>& job);
  // On the loop: runs `job` after the sockets have been polled. gRPC polls only when its queue is
  // empty, which a client that has sent a long backlog would otherwise keep it from being.
  void AfterPoll(std::function<void()> job) { after_poll_.push_back(std::move(job)); }
  // The same, but a slice at a time, with as long for the sockets in between: one poll serves only
  // one of them.
  void InBackground(std::function<void()> job) { background_.push_back(std::move(job)); }

 private:
  void Complete(bool ok) override;
  Clock::time_point JobsDue() const;
  void RunJobs();

  std::unique_ptr<grpc::ServerCompletionQueue> queue_;
  std::vector<std::function<void()>> after_poll_;
  std::deque<std::function<void()>> background_;
  Clock::time_point background_rests_until_;

  std::mutex mutex_;
  grpc::Alarm wake_;  // Set whenever `posted_` is not empty.
  std::vector<std::function<void()>> posted_;
  bool stopped_ = false;
};

}  // namespace grove::rpc
