#pragma once

#include <array>
#include <functional>
#include <map>
#include <memory>
#include <vector>

#include "tests/simulation/cluster/member.h"

namespace grove::simulation {

// Takes each stream from the server that was dialled to the fleet's owner, as that server knows it.
class Router {
 public:
  // `find` gives the latest life of the server at an address.
  Router(World& world, Network& network, std::function<Member&(const std::string&)> find)
      : world_(world), network_(network), find_(std::move(find)) {}

  void Open(const std::shared_ptr<Link>& link, Member& entry);
  // Going up, `arrive` runs only once the link has a host. It is lost if the link was not opened.
  void Carry(const std::shared_ptr<Link>& link, Link::Direction direction,
             std::function<void()> arrive);
  // Passes on, admits or ends what waits at this server or goes through it.
  void Review(Member& member);
  // Ends the streams that came in by a server that has ended, or that waited there.
  void Abandon(Member& member);

 private:
  struct Passage {
    enum class Stage { kDialled, kHeld, kForwarded, kEnded };

    std::shared_ptr<Link> link;
    Member* entry = nullptr;
    Stage stage = Stage::kDialled;  // At the entry.
    std::vector<std::function<void()>> held;
    // Once it is forwarded.
    Member* owner = nullptr;
    uint64_t epoch = 0;
    std::array<Time, 2> free_at = {};
    bool knocks = false;  // It is at the owner, and has no host yet.
    std::vector<std::function<void()>> at_the_door;
  };

  void Route(Passage& passage);
  void Admit(Passage& passage);
  void End(Passage& passage);
  void Forward(Passage& passage, std::function<void()> arrive);
  void Hop(Passage& passage, Link::Direction direction, std::function<void()> arrive);
  void CarryOutside(Passage& passage, Link::Direction direction, std::function<void()> arrive);

  World& world_;
  Network& network_;
  const std::function<Member&(const std::string&)> find_;
  std::map<fleet::StreamId, Passage> passages_;
  std::vector<Passage*> open_;
};

}  // namespace grove::simulation
