#pragma once

#include <grpcpp/alarm.h>
#include <grpcpp/completion_queue.h>

#include <condition_variable>
#include <memory>
#include <mutex>
#include <set>
#include <thread>
#include <utility>

#include "grove/client/clock.h"

namespace grove::client_internal {

// On gRPC's steady clock; its std::chrono deadlines move with the date.
gpr_timespec SteadyDeadline(Duration from_now);

// The thread that reads and keeps time for every link in the process. gRPC has one thread poll all
// of a process's sockets anyway, so a thread for each link would only add a hand-off to every
// message. Nothing that it calls may block.
class IoThread {
 public:
  // What every tag on the queue points to.
  class Tag {
   public:
    virtual void OnComplete(bool ok) = 0;

   protected:
    ~Tag() = default;
  };

  class Timer {
   public:
    virtual void OnDue() = 0;

   protected:
    ~Timer() = default;

   private:
    friend class IoThread;
    Time due_ = Time::max();
  };

  // Held by whoever has tags on the queue. With none the thread keeps out of gRPC's poller, where
  // it would add a hand-off to each blocking call.
  class Polling {
   public:
    explicit Polling(IoThread& thread);
    ~Polling();
    Polling(const Polling&) = delete;
    Polling& operator=(const Polling&) = delete;

   private:
    IoThread& thread_;
  };

  // The thread runs while anyone holds it. The last holder must have no tag or timer outstanding.
  static std::shared_ptr<IoThread> Shared();

  IoThread();
  ~IoThread();

  grpc::CompletionQueue& queue() { return queue_; }

  // Replaces the timer's time, in BootTime; Time::max() means never. Thread-safe, but only on this
  // thread does it rule out a call that is about to be made.
  void Schedule(Timer& timer, Time due);

 private:
  void Run();
  // Sleeps outside gRPC, or returns false at once if it must poll.
  bool Doze(Time until);
  // Returns when the next one is due.
  Time FireTimers();

  grpc::CompletionQueue queue_;
  grpc::Alarm alarm_;
  std::mutex mutex_;
  std::condition_variable roused_;
  int pollings_ = 0;
  std::set<std::pair<Time, Timer*>> timers_;
  // Time::min() while it will look at the timers again before it sleeps.
  Time sleeping_until_ = Time::min();
  bool dozing_ = false;
  bool alarm_set_ = false;
  std::thread thread_;
};

}  // namespace grove::client_internal
