#include "tests/bench/load/crowd/reactor.h"

#include <sys/epoll.h>
#include <unistd.h>

#include <array>

#include "tests/e2e/process.h"

namespace grove::bench {

Reactor::Reactor()
    : epoll_(e2e::CheckSystemCall(epoll_create1(EPOLL_CLOEXEC), "epoll_create1")),
      thread_([this](const std::stop_token& stop) { Run(stop); }) {}

Reactor::~Reactor() {
  thread_.request_stop();
  thread_.join();
  close(epoll_);
}

void Reactor::Watch(int socket, Client& client) const {
  epoll_event event = {.events = EPOLLIN | EPOLLOUT | EPOLLET, .data = {.ptr = &client}};
  e2e::CheckSystemCall(epoll_ctl(epoll_, EPOLL_CTL_ADD, socket, &event), "epoll_ctl");
}

void Reactor::WakeBy(Client& client, Time time) {
  if (time >= client.due_) return;
  client.due_ = time;
  timers_.emplace(time, &client);
}

Time Reactor::RingTimers() {
  // Few, so that a halt that has arrived is soon read and timed.
  constexpr int kMostInARow = 16;
  for (int rung = 0; rung < kMostInARow && !timers_.empty(); ++rung) {
    const auto [due, client] = timers_.top();
    const Time now = Clock::now();
    if (due > now) break;
    timers_.pop();
    if (client->due_ != due) continue;
    client->due_ = Time::max();
    client->OnDue(now);
  }
  return timers_.empty() ? Time::max() : timers_.top().first;
}

void Reactor::Run(const std::stop_token& stop) {
  // It does not sleep in epoll, or the server would pay for waking it with each write, as it does
  // not for a robot across a network.
  constexpr Duration kLongestSleep = std::chrono::microseconds(50);
  pthread_setname_np(pthread_self(), "crowd");
  std::array<epoll_event, 256> events;
  std::unique_lock lock(mutex_);
  for (int ready = 0; !stop.stop_requested();) {
    const Time next = RingTimers();
    lock.unlock();
    if (ready < std::ssize(events))
      std::this_thread::sleep_until(std::min(next, Clock::now() + kLongestSleep));
    ready = epoll_wait(epoll_, events.data(), events.size(), 0);
    lock.lock();
    for (int i = 0; i < ready; ++i) {
      static_cast<Client*>(events[i].data.ptr)->OnSocket(Clock::now());
    }
  }
}

}  // namespace grove::bench
