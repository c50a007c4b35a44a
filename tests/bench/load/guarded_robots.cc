#include "tests/bench/load/guarded_robots.h"

#include <algorithm>
#include <limits>

namespace grove::bench {

GuardedRobots::GuardedRobots(const ConnectionOptions& connection, std::string name, int trees)
    : name_(std::move(name)),
      feeder_(Must(Feeder::Connect(connection, {.feeder_id = name_}))),
      executor_(connection, {.executor_id = name_, .selector = "fleet=" + name_}) {
  executor_.AddAction("Run", [this](ActionContext& context) { return Act(context); },
                      {.on_interrupt = OnInterrupt::kResume});
  Must(executor_.Start());
  const Controller controller = Must(Controller::Connect(connection));
  ForEachConcurrently(0, trees, [&](int number) {
    Must(controller.LoadTree(Id(number),
                             "<ReactiveSequence><A/><Run with='{input}'/></ReactiveSequence>",
                             {{"fleet", name_}}));
    Must(controller.Run(Id(number), "order", {{"A", true}}));
  });
  AwaitThat("every action runs",
            [&] { return Count([](const Robot& robot) { return robot.running; }) == trees; });
}

Outcome GuardedRobots::Act(ActionContext& context) {
  std::unique_lock lock(mutex_);
  Robot& robot = robots_[context.tree_id()];
  robot.running = true;
  lock.unlock();
  const bool slept = context.SleepFor(Duration::max());
  const Time halted = context.halt_time().value();
  lock.lock();
  robot.running = false;
  if (robot.guard_failed && halted >= *robot.guard_failed) {
    robot.halt_took = halted - *robot.guard_failed;
  } else {
    ++robot.false_halts;
  }
  return slept;
}

double GuardedRobots::WorstHalt(int count, Duration span) {
  const Time begun = Clock::now();
  for (int number = 0; number < count; ++number) {
    std::this_thread::sleep_until(begun + span * (number + 1) / count);
    {
      const std::lock_guard lock(mutex_);
      robots_[Id(number)].guard_failed = Clock::now();
    }
    Must(feeder_.Send({.values = {{"A", false}}, .ttl = 1h, .tree_id = Id(number)}));
  }
  while (Count([](const Robot& robot) { return robot.running && robot.guard_failed; }) > 0) {
    if (Clock::now() > begun + span + 15s) return std::numeric_limits<double>::infinity();
    std::this_thread::sleep_for(5ms);
  }
  const std::lock_guard lock(mutex_);
  Duration worst = {};
  for (const auto& entry : robots_) worst = std::max(worst, entry.second.halt_took);
  return worst / 1.0ms;
}

int GuardedRobots::leases_lost() const {
  const std::lock_guard lock(mutex_);
  int most = 0;
  for (const auto& entry : robots_) most = std::max(most, entry.second.false_halts);
  return most;
}

int GuardedRobots::Count(const std::function<bool(const Robot&)>& matches) const {
  const std::lock_guard lock(mutex_);
  return static_cast<int>(
      std::ranges::count_if(robots_, [&](const auto& entry) { return matches(entry.second); }));
}

}  // namespace grove::bench
