#include "tests/simulation/scenario.h"

#include <algorithm>
#include <deque>

#include "grove/wire/durations.h"
#include "tests/simulation/dispatcher.h"
#include "tests/simulation/robots.h"

namespace grove::simulation {
namespace {

constexpr Time kStormEnds(Ms(8'000));
constexpr Time kGiveUp(Ms(90'000));
constexpr uint64_t kMostEvents = 100'000;

class Scenario {
 public:
  Scenario(uint64_t seed, bool trace, Sdk& sdk) : world_(seed, trace) {
    std::vector<std::string> tree_ids = {"t0"};
    if (world_.Chance(25)) tree_ids.emplace_back("t1");
    for (const std::string& id : tree_ids) {
      std::array<std::string, 2> plans;
      for (std::string& plan : plans) plan = MakePlan(world_, leaves_);
      dispatchers_.emplace_back(world_, server_, oracle_, id, std::move(plans));
      sensors_.emplace_back(world_, server_, id, sdk);
    }
    for (int robot = 0; robot < kRobots; ++robot) {
      v1::Hello hello;
      hello.set_executor_id(fmt::format("robot{}", robot));
      *hello.mutable_lease() = wire::ToProto(kLease);
      if (world_.Chance(50)) {
        hello.set_selector("*");
      } else {
        hello.mutable_tree_ids()->Assign(tree_ids.begin(), tree_ids.end());
      }
      for (const auto& entry : leaves_) {
        if (entry.second.robot == robot) *hello.add_offers() = entry.second.offer;
      }
      robots_.emplace_back(world_, server_, oracle_, std::move(hello), sdk);
    }
    server_.on_boot = [this](const fleet::Fleet& fleet) {
      for (const Dispatcher& dispatcher : dispatchers_) dispatcher.CheckRestored(fleet);
    };
    // Each seed has its own mix of faults, so that rare pairs of them meet.
    for (int fault = 0; fault < kFaults; ++fault) {
      if (world_.Chance(55)) faults_.push_back(fault);
    }
    if (!faults_.empty()) world_.After(Ms(500), [this] { Storm(); });
    world_.At(kStormEnds, [this] {
      world_.stormy = false;
      server_.CrashAt(ServerMachine::CrashPoint::kNone);
    });
  }

  Verdict Run() {
    Verdict verdict;
    while (world_.failure().empty() && !AtRest()) {
      world_.RunOneEvent();
      oracle_.Check(nullptr);
      if (++verdict.events > kMostEvents) world_.Fail("promise 7: the events never end");
      if (world_.now() > kGiveUp) world_.Fail("a mission did not end after the faults had stopped");
    }
    verdict.failure = world_.failure();
    verdict.actions = oracle_.begun_count();
    verdict.crashes = server_.boots() - 1;
    return verdict;
  }

 private:
  static constexpr int kFaults = 14;

  bool AtRest() const {
    return !world_.stormy && std::ranges::all_of(dispatchers_, &Dispatcher::done) &&
           oracle_.moving_count() == 0 && std::ranges::all_of(robots_, &Robot::settled);
  }

  void Storm() {
    if (!world_.stormy) return;
    Inject(world_.OneOf(faults_));
    world_.After(world_.Between(Ms(0), world_.Chance(30) ? Ms(15) : gap_), [this] { Storm(); });
  }

  void Inject(int fault) {
    const Duration span = world_.Between(Ms(1), world_.Chance(60) ? Ms(400) : 2 * kLease);
    const int guard = static_cast<int>(world_.Pick(0, kGuards - 1));
    Robot& robot = world_.OneOf(robots_);
    Sensors& sensors = world_.OneOf(sensors_);
    const std::shared_ptr<Link> link = world_.Chance(70) ? robot.link() : sensors.link();
    switch (fault) {
      case 0:
        if (link != nullptr) server_.Break(link);
        return;
      case 1:
        if (link != nullptr) Stall(*link, span);
        return;
      case 2:
        return robot.Kill(span);
      case 3:
        return sensors.Kill(span);
      case 4:
        return sensors.Mute(guard, span);
      case 5:
      case 6:
        return sensors.Trip(guard, span);
      case 7:
        return server_.Crash();
      case 8:
        return server_.CrashAt(static_cast<ServerMachine::CrashPoint>(world_.Pick(1, 3)));
      case 9:
        return server_.Freeze(span);
      case 10:
        return server_.FillDisk(span);
      default:
        return world_.OneOf(dispatchers_).Meddle();
    }
  }

  void Stall(Link& link, Duration span) {
    world_.Note("link #{} stalls", link.id);
    const int64_t directions = world_.Pick(1, 3);
    for (const int direction : {Link::kUp, Link::kDown}) {
      if ((directions & (1 << direction)) == 0) continue;
      link.free_at[direction] = std::max(link.free_at[direction], world_.now() + span);
    }
  }

  World world_;
  Leaves leaves_;
  Oracle oracle_{world_, leaves_};
  ServerMachine server_{world_, oracle_};
  std::deque<Dispatcher> dispatchers_;
  std::deque<Sensors> sensors_;
  std::deque<Robot> robots_;
  std::vector<int> faults_;
  const Duration gap_ = world_.Between(Ms(400), Ms(2500));
};

}  // namespace

Verdict Simulate(uint64_t seed, bool trace, Sdk& sdk) { return Scenario(seed, trace, sdk).Run(); }

}  // namespace grove::simulation
