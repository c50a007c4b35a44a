#include "tests/simulation/scenario.h"

#include <algorithm>
#include <deque>

#include "grove/wire/durations.h"
#include "tests/simulation/clerk.h"
#include "tests/simulation/cluster/cluster.h"
#include "tests/simulation/debugger.h"
#include "tests/simulation/dispatcher.h"
#include "tests/simulation/historian.h"
#include "tests/simulation/lone_server.h"
#include "tests/simulation/robots.h"
#include "tests/simulation/supervisor.h"
#include "tests/simulation/warden.h"
#include "tests/simulation/watcher.h"

namespace grove::simulation {
namespace {

constexpr Time kGiveUp(Ms(90'000));
constexpr uint64_t kMostEvents = 300'000;

std::vector<std::string> PickTreeIds(World& world) {
  int64_t count = world.Chance(3) ? world.Pick(5, 7) : world.Chance(15) ? 2 : 1;
  if (world.with_orders) count = world.Chance(25) ? 1 : world.Chance(75) ? 2 : 3;
  std::vector<std::string> ids;
  while (std::ssize(ids) < count) ids.push_back(fmt::format("t{}", ids.size()));
  return ids;
}

class Scenario {
 public:
  Scenario(uint64_t seed, const Choices& choices) : world_(seed, choices.trace, choices.plant) {
    Sdk& sdk = choices.sdk;
    std::array<std::string, 2> plans;
    for (std::string& plan : plans) plan = MakePlan(world_, leaves_);
    for (const std::string& id : tree_ids_) {
      if (id != tree_ids_.front()) world_.OneOf(plans) = MakePlan(world_, leaves_);
      all_plans_.insert(plans.begin(), plans.end());
      dispatchers_.emplace_back(world_, server_, oracle_, desk_, id, plans);
      sensors_.emplace_back(world_, server_, id, sdk);
      for (const std::string& plan : plans) clerk_.AddPlan(plan);
    }
    for (int robot = 0; robot < kRobots; ++robot) {
      v1::Hello hello;
      hello.set_executor_id(fmt::format("robot{}", robot));
      *hello.mutable_lease() = wire::ToProto(kLease);
      if (world_.Chance(50)) {
        hello.set_selector("*");
      } else {
        hello.mutable_tree_ids()->Assign(tree_ids_.begin(), tree_ids_.end());
      }
      for (const auto& entry : leaves_) {
        if (entry.second.robot == robot) *hello.add_offers() = entry.second.offer;
      }
      robots_.emplace_back(world_, server_, oracle_, std::move(hello), sdk);
    }
    // What a reader has been told cannot outlast a database that goes back.
    while (!world_.may_go_back && world_.Chance(watchers_.empty() ? 20 : 30)) {
      const std::array<Target, 3> targets = {
          {{world_.OneOf(tree_ids_), ""}, {"", "*"}, {"", "site=north"}}};
      watchers_.emplace_back(world_, server_, world_.OneOf(targets));
    }
    if (!world_.may_go_back && world_.Chance(10)) {
      historian_.emplace(world_, server_, desk_, oracle_.facts());
    }
    server_.premises().on_log = [this](const v1::Event& event) {
      for (Watcher& watcher : watchers_) watcher.OnLogged(event);
      if (historian_) historian_->OnLogged(event);
    };
    server_.premises().on_boot = [this](const fleet::Fleet& fleet) {
      for (const Dispatcher& dispatcher : dispatchers_) dispatcher.CheckRestored(fleet);
      // It reaches the successor while robots may still go by the former owner.
      if (world_.three_servers && oracle_.facts().boot > 1 && world_.Chance(25)) {
        Repeat(2, [this] { supervisor_.Pause(); });
      }
    };
    PlanStorm();
  }

  Verdict Run(const Aftermath& aftermath) {
    RunUntil([&] { return AtRest(); });
    if (world_.failure().empty()) CheckNothingIsLeft();
    if (aftermath) aftermath(server_.premises().disk, all_plans_);
    const Facts& facts = oracle_.facts();
    return {world_.failure(), events_,
            static_cast<uint64_t>(std::ranges::count_if(
                facts.attempts, [](const auto& entry) { return entry.second.began; })),
            facts.crashed.size(), std::max<uint64_t>(facts.boot - facts.crashed.size(), 1) - 1};
  }

 private:
  static constexpr int kFaults = 19;

  std::unique_ptr<Service> MakeService() {
    if (!world_.three_servers) return std::make_unique<LoneServer>(world_, oracle_);
    return std::make_unique<Cluster>(
        world_, oracle_, [this](fleet::Fleet& fleet) { supervisor_.PauseAllNow(fleet); });
  }

  // Each seed has its own mix of faults, so that rare pairs of them meet.
  void PlanStorm() {
    for (int fault = 0; fault < kFaults && !world_.gentle; ++fault) {
      if (world_.Chance(world_.three_servers ? 40 : 55)) faults_.push_back(fault);
    }
    if (world_.with_orders) faults_.push_back(kFaults - 1);  // Unloads, among other meddling.
    for (int own = 0; own < std::ssize(own_faults_); ++own) faults_.push_back(kFaults + own);
    if (!faults_.empty()) world_.After(Ms(500), [this] { Storm(); });
    const Duration for_takeovers = world_.three_servers ? Ms(2000) : Ms(0);
    world_.After(world_.Between(Ms(1200), Ms(world_.Chance(8) ? 9000 : 3000)) + for_takeovers,
                 [this] {
                   world_.EndStorm();
                   server_.premises().trap = {};
                 });
  }

  template <typename Condition>
  void RunUntil(Condition is_met) {
    while (world_.failure().empty() && !is_met()) {
      world_.RunOneEvent();
      oracle_.AfterAnyEvent();
      if (++events_ > kMostEvents) world_.Fail("promise 7: the events never end");
      if (world_.now() <= kGiveUp) continue;
      world_.Fail(server_.settled() ? "a mission did not end after the faults had stopped"
                                    : "the fleets did not settle after the faults had stopped");
    }
  }

  // Every tree is unloaded and every Pause lifted by now. The clients go too.
  void CheckNothingIsLeft() {
    for (Robot& robot : robots_) robot.Retire();
    for (Sensors& sensors : sensors_) sensors.Retire();
    for (Watcher& watcher : watchers_) watcher.Retire();
    RunUntil([&] { return server_.settled() && supervisor_.done(); });
    const int boot = oracle_.facts().boot;
    if (historian_) historian_->WindUp();
    bool swept = false;
    world_.After(5 * kLease, [&] { server_.Run([&](fleet::Fleet&) { swept = true; }); });
    RunUntil([&] { return swept || oracle_.facts().boot != boot; });
    if (!swept) world_.Fail("the fleet changed owner for no reason");
    if (const std::string left = server_.Leftovers(); !left.empty()) world_.Fail("leaked: " + left);
    if (historian_) historian_->Check();
  }

  bool AtRest() {
    return !world_.stormy && std::ranges::all_of(dispatchers_, &Dispatcher::done) &&
           supervisor_.done() && warden_.done() && debugger_.done() &&
           oracle_.facts().moving.empty() && std::ranges::all_of(robots_, &Robot::settled);
  }

  void Storm() {
    if (!world_.stormy) return;
    Inject(world_.OneOf(faults_));
    world_.After(world_.Between(Ms(0), world_.Chance(30) ? Ms(15) : gap_), [this] { Storm(); });
  }

  void Inject(int fault) {
    const Duration span = world_.Between(Ms(1), world_.Chance(60) ? Ms(400) : 2 * kLease);
    if (fault >= kFaults) return own_faults_[fault - kFaults](span);
    const int guard = static_cast<int>(world_.Pick(0, kGuards - 1));
    Robot& robot = world_.OneOf(robots_);
    Sensors& sensors = world_.OneOf(sensors_);
    std::shared_ptr<Link> link = world_.Chance(70) ? robot.link() : sensors.link();
    if (!watchers_.empty() && world_.Chance(25)) link = world_.OneOf(watchers_).link();
    if (historian_ && world_.Chance(25)) link = historian_->link();
    Dispatcher& dispatcher = world_.OneOf(dispatchers_);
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
        return SetTrap({static_cast<Trap::Point>(world_.Pick(1, 3))});
      case 9:
        return server_.Freeze(span);
      case 10:
        return server_.FillDisk(span);
      case 11:
        return supervisor_.Pause();
      case 12:
        return Repeat(world_.Pick(1, 5), [&dispatcher] { dispatcher.Write(); });
      case 13:
        // A Pause that queues for the disk behind its tree, and a crash that may part them.
        Repeat(
            2, [&dispatcher] { dispatcher.Write(); }, Ms(4));
        supervisor_.Pause();
        return world_.After(world_.Between(Ms(0), Ms(world_.Chance(50) ? 20 : 300)),
                            [this] { SetTrap({Trap::Point::kWrite}); });
      case 14:
      case 15:
        return Repeat(world_.Pick(2, 4), [this, &dispatcher] { Meddle(dispatcher); });
      case 16:
        return SetTrap({static_cast<Trap::Point>(world_.Pick(1, 4)),
                        world_.three_servers ? span + Ms(700) : span});
      default:
        return Meddle(dispatcher);
    }
  }

  void SetTrap(Trap trap) {
    if (world_.stormy) server_.premises().trap = trap;
  }

  void Meddle(Dispatcher& dispatcher) {
    if (world_.Chance(60)) return dispatcher.Meddle();
    world_.Chance(50) ? supervisor_.Pause() : supervisor_.Halt();
  }

  void Repeat(int64_t count, const std::function<void()>& deed, Duration within = Ms(120)) {
    for (; count > 0; --count) {
      world_.After(world_.Between(Ms(0), within), [this, deed] {
        if (world_.stormy) deed();
      });
    }
  }

  void Stall(Link& link, Duration span) {
    world_.Note("link #{} stalls", link.id);
    world_.Trouble(span);
    const int64_t directions = world_.Pick(1, 3);
    for (const int direction : {Link::kUp, Link::kDown}) {
      if ((directions & (1 << direction)) == 0) continue;
      link.free_at[direction] = std::max(link.free_at[direction], world_.now() + span);
    }
  }

  World world_;
  Leaves leaves_;
  std::set<std::string> all_plans_;
  Oracle oracle_{world_, leaves_};
  const std::unique_ptr<Service> service_ = MakeService();
  Service& server_ = *service_;
  const std::vector<Service::Fault> own_faults_ = server_.OwnFaults();
  Desk desk_{oracle_};
  const std::vector<std::string> tree_ids_ = PickTreeIds(world_);
  Supervisor supervisor_{world_, server_, desk_, tree_ids_};
  Clerk clerk_{world_, server_, oracle_, desk_, tree_ids_};
  Warden warden_{world_, server_, desk_,
                 [this] { return std::ranges::all_of(dispatchers_, &Dispatcher::done); }};
  Debugger debugger_{world_, server_, desk_, tree_ids_};
  std::deque<Watcher> watchers_;
  std::optional<Historian> historian_;
  std::deque<Dispatcher> dispatchers_;
  std::deque<Sensors> sensors_;
  std::deque<Robot> robots_;
  std::vector<int> faults_;
  const Duration gap_ = world_.Between(Ms(200), Ms(1500));
  uint64_t events_ = 0;
};

}  // namespace

Verdict Simulate(uint64_t seed, const Choices& choices) {
  return Scenario(seed, choices).Run(choices.aftermath);
}

}  // namespace grove::simulation
