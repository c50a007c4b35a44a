#include "tests/simulation/cluster/cluster.h"

#include <algorithm>
#include <utility>

namespace grove::simulation {
namespace {

constexpr const char* kController = "controller";
// A controller tries another server after this much silence.
constexpr Duration kControllersPatience = Ms(700);

// A gentle seed's leaves the robots' leases time for a takeover.
Duration PickLease(World& world) {
  return world.gentle ? kLease / 3 : world.Chance(60) ? Ms(1000) : Ms(world.Pick(400, 1000));
}

}  // namespace

Cluster::Cluster(World& world, Oracle& oracle, Job pause_all)
    : Service(world, oracle),
      pause_all_(std::move(pause_all)),
      lease_(PickLease(world)),
      router_(world, network_, [this](const std::string& address) -> Member& {
        return **std::ranges::find(members_, address, &Member::machine);
      }) {
  const Duration wall_clock_error = world_.Chance(70) ? Ms(20) : Ms(5000);
  for (int server = 0; server < kServers; ++server) {
    hardware_.push_back({fmt::format("server{}", server),
                         DriftingClock(world_, world_.server_drift_per_mille),
                         world_.Between(Ms(0), wall_clock_error)});
  }
  for (int server = 0; server < kServers; ++server) Start(server);
  // A server that starts alone takes every fleet, and must later give some up.
  if (!world_.gentle && world_.Chance(30)) {
    for (Member* member : {members_[1], members_[2]}) member->Crash();
  }
  for (const char* name : {"annex", "barn", "yard"}) {
    if (!world_.Chance(55)) continue;
    fleets_.emplace_back(name);
    world_.After(world_.Between(Ms(0), Ms(world_.Chance(60) ? 10 : 3000)),
                 [this, name] { CreateIdleFleet(name); });
  }
}

void Cluster::Start(int server) {
  members_[server] =
      &lives_.emplace_back(premises_, database_, static_cast<Listener&>(*this), hardware_[server],
                           static_cast<int>(lives_.size()), lease_);
}

void Cluster::CreateIdleFleet(const std::string& name) {
  if (!database_.directory().fleets.contains(name)) world_.OneOf(members_)->Create(name);
  world_.After(Ms(1000), [this, name] { CreateIdleFleet(name); });
}

void Cluster::OnEnded(Member& member, const Links& orphans) {
  for (const auto& entry : orphans) Orphan(entry.second);
  router_.Abandon(member);
  const int server = static_cast<int>(std::ranges::find(members_, &member) - members_.begin());
  const Duration pause = world_.Between(Ms(1), world_.Chance(70) ? Ms(400) : 2 * kLease);
  world_.After(pause, [this, server] { Start(server); });
}

bool Cluster::Connect(const std::shared_ptr<Link>& link) {
  const std::string client = link->process.substr(0, link->process.find('.'));
  const auto [next, is_new] = next_dialled_.try_emplace(client, world_.Pick(0, kServers - 1));
  if (is_new) clients_.push_back(client);
  for (int tries = 0; tries < kServers; ++tries) {
    Member& member = *members_[next->second++ % kServers];
    if (member.process().alive()) {
      router_.Open(link, member);
      return true;
    }
    if (world_.lags() && world_.Chance(20)) {  // Its machine is off, and does not even refuse.
      world_.Trouble(2 * kLease);
      world_.After(world_.Between(Ms(0), 2 * kLease), [link] { link->on_closed(); });
      return true;
    }
  }
  return false;
}

void Cluster::Carry(const std::shared_ptr<Link>& link, Link::Direction direction,
                    std::function<void()> arrive) {
  router_.Carry(link, direction, std::move(arrive));
}

// The calls of a channel take the way that a stream does. One that is overtaken counts as lost.
void Cluster::Call(Channel& channel, Job job) {
  if (channel.link != nullptr && channel.taken < channel.sent &&
      world_.now() > channel.busy_until) {
    HangUp(std::exchange(channel.link, nullptr));
  }
  if (channel.link == nullptr || channel.taken == channel.sent) {
    channel.busy_until = world_.now() + kControllersPatience;
  }
  if (channel.link == nullptr) {
    channel.link = Dial(kController);
    if (channel.link == nullptr) return;
    channel.link->on_closed = [this, &channel, id = channel.link->id] {
      if (channel.link == nullptr || channel.link->id != id) return;
      HangUp(std::exchange(channel.link, nullptr));
    };
  }
  Arrive(channel.link, [this, &channel, number = ++channel.sent, job = std::move(job),
                        deadline = world_.now() + kCallTimeout](fleet::Fleet& fleet) {
    if (number < channel.taken || world_.now() > deadline) return;
    channel.taken = number;
    channel.busy_until = world_.now() + kControllersPatience;
    job(fleet);
  });
}

Member& Cluster::Victim() {
  const auto owner = std::ranges::find_if(members_, [](const Member* member) {
    return member->host() != nullptr || member->IsRestoring();
  });
  return owner != members_.end() && world_.Chance(70) ? **owner : *world_.OneOf(members_);
}

void Cluster::Crash() { Victim().Crash(); }

// The owner keeps its robots, and loses all else.
void Cluster::Isolate(Duration span) {
  const std::string victim = Victim().machine();
  span += lease_;
  network_.Cut(victim, kDatabaseMachine, span);
  network_.CutOneWay(kController, victim, span);
  for (const Member::Hardware& other : hardware_) {
    if (other.name == victim) continue;
    network_.Cut(victim, other.name, span);
    for (const std::string& client : clients_) {
      if (client.starts_with("robot")) network_.Cut(client, other.name, span);
    }
  }
}

bool Cluster::AreAllUp() const {
  return std::ranges::all_of(members_, [](const Member* member) {
    return member->process().running() && !member->draining() && member->IsValid();
  });
}

// Restarts `count` servers in turn, each once the one before is back.
void Cluster::Roll(int server, int count) {
  rolling_ = count > 0 && world_.stormy;
  if (!rolling_) return;
  if (AreAllUp()) {
    members_[server++ % kServers]->Drain();
    --count;
  }
  world_.After(world_.Between(Ms(100), Ms(400)), [this, server, count] { Roll(server, count); });
}

std::vector<Service::Fault> Cluster::OwnFaults() {
  const Fault roll = [this](Duration) {
    if (rolling_ || world_.now() < spared_until_) return;
    Roll(static_cast<int>(world_.Pick(0, kServers - 1)), kServers);
  };
  if (world_.gentle) {
    const Fault crash = [this](Duration) {
      if (rolling_ || world_.now() < spared_until_ || !AreAllUp()) return;
      spared_until_ = world_.now() + kLease;
      Crash();
    };
    return {world_.Chance(50) ? roll : crash};
  }
  std::vector<Fault> faults = {
      roll,
      [this](Duration) { Victim().Drain(); },
      [this](Duration span) { network_.Cut(Victim().machine(), kDatabaseMachine, span); },
      [this](Duration span) { network_.Cut(Victim().machine(), kDatabaseMachine, span + lease_); },
      [this](Duration span) { network_.Cut(Victim().machine(), AnyServer(), span); },
      [this](Duration span) {
        if (!clients_.empty()) network_.Cut(world_.OneOf(clients_), AnyServer(), span);
      },
      [this](Duration span) { Isolate(span); },
      [this](Duration span) { Freeze(span + lease_ / 2); },
      [this](Duration span) { database_.GoDown(span); },
      [this](Duration span) { database_.Falter(span + lease_); },
  };
  std::erase_if(faults, [this](const Fault&) { return world_.Chance(45); });
  if (world_.may_go_back) {
    faults.insert(faults.end(), 4, [this](Duration span) { database_.GoBack(span); });
  }
  return faults;
}

bool Cluster::settled() const {
  const MemoryDirectory& directory = database_.directory();
  if (world_.now() < world_.troubled_until() + 2 * lease_ || !AreAllUp() ||
      directory.servers.size() != kServers) {
    return false;
  }
  std::array<size_t, kServers> loads = {};
  for (const std::string& fleet : fleets_) {
    const auto owner =
        std::ranges::find_if(members_, [&](const Member* member) { return member->Serves(fleet); });
    if (owner == members_.end()) return false;
    ++loads[owner - members_.begin()];
  }
  return std::ranges::max(loads) <= std::ranges::min(loads) + 1;
}

}  // namespace grove::simulation
