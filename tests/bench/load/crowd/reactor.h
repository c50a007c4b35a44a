#pragma once

#include <mutex>
#include <queue>
#include <thread>
#include <utility>
#include <vector>

#include "grove/client/clock.h"

namespace grove::bench {

// One thread for many sockets and timers. It holds mutex() while it calls its clients, and other
// threads must hold it to touch them.
class Reactor {
 public:
  // Must outlive the reactor's thread.
  class Client {
   public:
    virtual void OnSocket(Time /*now*/) {}
    // It may be early, and must ask again for any later time that it needs.
    virtual void OnDue(Time now) = 0;

   protected:
    ~Client() = default;

   private:
    friend class Reactor;
    Time due_ = Time::max();
  };

  Reactor();
  Reactor(const Reactor&) = delete;
  ~Reactor();

  // Edge-triggered, until the socket is closed.
  void Watch(int socket, Client& client) const;
  void WakeBy(Client& client, Time time);
  std::mutex& mutex() { return mutex_; }

 private:
  using Timer = std::pair<Time, Client*>;

  void Run(const std::stop_token& stop);
  // Returns when to go on.
  Time RingTimers();

  const int epoll_;
  std::mutex mutex_;
  std::priority_queue<Timer, std::vector<Timer>, std::greater<>> timers_;
  std::jthread thread_;
};

}  // namespace grove::bench
