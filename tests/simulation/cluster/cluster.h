#pragma once

#include <deque>
#include <map>
#include <string>
#include <vector>

#include "tests/simulation/cluster/router.h"
#include "tests/simulation/service.h"

namespace grove::simulation {

// Three servers and their database. Clients know all three addresses.
class Cluster final : public Service, private Member::Listener {
 public:
  // `pause_all` is given a fleet whose database has lost commits.
  Cluster(World& world, Oracle& oracle, Job pause_all);

  void Call(Channel& channel, Job job) override;
  void Crash() override;
  void Freeze(Duration span) override { Victim().process().Freeze(span); }
  std::vector<Fault> OwnFaults() override;
  bool settled() const override;

 private:
  static constexpr int kServers = 3;

  void Start(int server);
  Member& Victim();
  std::string AnyServer() { return world_.OneOf(hardware_).name; }
  void Isolate(Duration span);
  void Roll(int server, int count);
  void CreateIdleFleet(const std::string& name);
  bool AreAllUp() const;

  bool Connect(const std::shared_ptr<Link>& link) override;
  void Carry(const std::shared_ptr<Link>& link, Link::Direction direction,
             std::function<void()> arrive) override;

  void OnChanged(Member& member) override { router_.Review(member); }
  void OnEnded(Member& member, const Links& orphans) override;
  void OnWentBack(fleet::Fleet& fleet) override { pause_all_(fleet); }

  const Job pause_all_;
  const Duration lease_;
  Network network_{world_};
  Database database_{premises_, network_};
  Router router_;
  std::vector<Member::Hardware> hardware_;
  std::deque<Member> lives_;
  std::array<Member*, kServers> members_ = {};  // The latest life of each.
  std::vector<std::string> fleets_ = {kBusyFleet};
  std::vector<std::string> clients_;             // Their machines.
  std::map<std::string, int64_t> next_dialled_;  // By client.
  bool rolling_ = false;
  Time spared_until_;
};

}  // namespace grove::simulation
