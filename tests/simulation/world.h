#pragma once

#include <fmt/core.h>

#include <chrono>
#include <functional>
#include <map>
#include <random>
#include <string>
#include <utility>

#include "server/fleet/base/types.h"

namespace grove::simulation {

using fleet::Duration;
using fleet::kNever;
using fleet::Time;

constexpr Duration Ms(int64_t count) { return std::chrono::milliseconds(count); }

// True time, chance and the order of events. All of it follows from the seed.
class World {
 public:
  World(uint64_t seed, bool trace) : random_(seed), trace_(trace) { with_orders = Chance(10); }

  Time now() const { return now_; }
  bool trace() const { return trace_; }
  const std::string& failure() const { return failure_; }

  // From `low` to `high`, both included. Not a std distribution, which differs between libraries.
  int64_t Pick(int64_t low, int64_t high) {
    return low + static_cast<int64_t>(random_() % static_cast<uint64_t>(high - low + 1));
  }
  bool Chance(int percent) { return Pick(1, 100) <= percent; }
  Duration Between(Duration low, Duration high) {
    return Duration(Pick(low.count(), high.count()));
  }
  template <typename Items>
  auto& OneOf(Items& items) {
    return items[Pick(0, std::ssize(items) - 1)];
  }

  void At(Time time, std::function<void()> event) {
    events_.emplace(std::max(time, now_), std::move(event));
  }
  void After(Duration delay, std::function<void()> event) { At(now_ + delay, std::move(event)); }

  void RunOneEvent() {
    const auto event = events_.extract(events_.begin());
    now_ = event.key();
    event.mapped()();
  }

  template <typename... Args>
  void Note(fmt::format_string<Args...> format, Args&&... args) const {
    if (!trace_) return;
    fmt::print("{:9.4f} {}\n", std::chrono::duration<double>(now_.time_since_epoch()).count(),
               fmt::format(format, std::forward<Args>(args)...));
  }

  // Only the first failure is kept.
  void Fail(const std::string& what) {
    if (!failure_.empty()) return;
    failure_ = what;
    Note("FAILED {}", what);
  }

  // Whether faults still happen.
  bool stormy = true;
  // Whether this seed has queues, resources, rollouts and the like, which cost more.
  bool with_orders = false;

 private:
  std::mt19937_64 random_;
  const bool trace_;
  Time now_;
  std::multimap<Time, std::function<void()>> events_;  // Equal times keep their order.
  std::string failure_;
};

// Calls its owner back at the earliest time that it was asked for since it last did.
class Timer {
 public:
  Timer(World& world, std::function<void()> ring) : world_(world), ring_(std::move(ring)) {}

  void RingBy(Time time) {
    if (time >= due_) return;
    due_ = time;
    world_.At(time, [this, time] {
      if (due_ != time) return;
      due_ = kNever;
      ring_();
    });
  }

 private:
  World& world_;
  std::function<void()> ring_;
  Time due_ = kNever;
};

// A machine's own clock, with its own origin and rate.
class DriftingClock {
 public:
  DriftingClock(World& world, int most_per_mille)
      : origin_(world.Between(Ms(0), std::chrono::hours(1000))),
        per_mille_(1000 + world.Pick(-most_per_mille, most_per_mille)) {}

  Time Local(Time time) const {
    return Time(origin_ + time.time_since_epoch() * per_mille_ / 1000);
  }
  // The first true time at which it reads `local` or later.
  Time True(Time local) const {
    if (local == kNever) return kNever;
    return Time((local.time_since_epoch() - origin_) * 1000 / per_mille_ + Duration(1));
  }

 private:
  Duration origin_;
  int64_t per_mille_;
};

}  // namespace grove::simulation
