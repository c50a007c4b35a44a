#pragma once

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <functional>
#include <map>
#include <random>
#include <string>
#include <utility>

#include "server/fleet/base/types.h"
#include "tests/simulation/plant.h"

namespace grove::simulation {

using fleet::Duration;
using fleet::kNever;
using fleet::Time;

constexpr Duration Ms(int64_t count) { return std::chrono::milliseconds(count); }

// With several servers, no call is taken later than this after it was sent.
inline constexpr Duration kCallTimeout = Ms(1500);

inline bool HasThreeServers(uint64_t seed) { return seed % 3 == 0; }

// True time, chance and the order of events. All of it follows from the seed.
class World {
 public:
  World(uint64_t seed, bool trace, Plant planted)
      : three_servers(HasThreeServers(seed)), plant(planted), random_(seed), trace_(trace) {
    constexpr int kMostServerDrift = 24;  // Any two are then within 5% of each other.
    with_orders = Chance(10);
    with_breakpoints = Chance(10);
    if (!three_servers) return;
    gentle = Chance(6);
    may_go_back = !gentle && Chance(6);
    if (Chance(60)) server_drift_per_mille = kMostServerDrift;
  }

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

  // A fault lasts for this long from now.
  void Trouble(Duration span) { troubled_until_ = std::max(troubled_until_, now_ + span); }
  Time troubled_until() const { return troubled_until_; }
  void EndStorm() {
    stormy = false;
    Trouble({});
    calm_from_ = three_servers ? now_ + kCallTimeout : now_;
  }
  // Whether nothing that was asked for in the storm can still arrive.
  bool calm() const { return now_ >= calm_from_; }
  // Whether networks and disks are sometimes slow.
  bool lags() const { return stormy && !gentle; }

  // Whether faults still happen.
  bool stormy = true;
  // Whether this seed has queues, resources, rollouts and the like, which cost more.
  bool with_orders = false;
  bool with_breakpoints = false;
  const bool three_servers;
  // Whether the only faults are of servers that stop one at a time, which must stop no robot.
  bool gentle = false;
  // Whether the database may lose commits, and whether it has.
  bool may_go_back = false;
  bool went_back = false;
  int server_drift_per_mille = 0;
  const Plant plant;

 private:
  std::mt19937_64 random_;
  const bool trace_;
  Time now_;
  Time troubled_until_;
  Time calm_from_ = kNever;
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

// A machine's own clock, with its own origin and rate. Half of them are as far off as they may be.
class DriftingClock {
 public:
  DriftingClock(World& world, int most_per_mille)
      : origin_(world.Between(Ms(0), std::chrono::hours(1000))),
        per_mille_(1000 + std::clamp<int64_t>(world.Pick(-2 * most_per_mille, 2 * most_per_mille),
                                              -most_per_mille, most_per_mille)) {}

  Time Local(Time time) const {
    return Time(origin_ + time.time_since_epoch() * per_mille_ / 1000);
  }
  // The first true time at which it reads `local` or later.
  Time True(Time local) const {
    if (local == kNever) return kNever;
    return Time((local.time_since_epoch() - origin_) * 1000 / per_mille_ + Duration(1));
  }
  Duration TrueSpan(Duration local) const { return local * 1000 / per_mille_; }

 private:
  Duration origin_;
  int64_t per_mille_;
};

}  // namespace grove::simulation
