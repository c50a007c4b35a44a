#include "tests/simulation/cluster/router.h"

#include <algorithm>
#include <utility>

namespace grove::simulation {

void Router::Open(const std::shared_ptr<Link>& link, Member& entry) {
  std::erase_if(open_, [](const Passage* passage) {
    return !passage->knocks && (passage->stage == Passage::Stage::kEnded ||
                                (passage->link->hung_up && passage->link->server_closed));
  });
  Passage& passage = passages_[link->id] = {.link = link, .entry = &entry};
  open_.push_back(&passage);
  world_.Note("{} dials #{} to {}", link->process, link->id, entry.process().name());
  CarryOutside(passage, Link::kUp, [this, &passage] {
    passage.entry->process().Run([this, &passage] {
      passage.stage = Passage::Stage::kHeld;
      Route(passage);
    });
  });
}

void Router::Carry(const std::shared_ptr<Link>& link, Link::Direction direction,
                   std::function<void()> arrive) {
  const auto found = passages_.find(link->id);
  if (found == passages_.end()) return;
  Passage& passage = found->second;
  if (direction == Link::kDown) {
    return Hop(passage, Link::kDown, [this, &passage, arrive = std::move(arrive)]() mutable {
      if (passage.stage == Passage::Stage::kEnded) return;
      CarryOutside(passage, Link::kDown, std::move(arrive));
    });
  }
  CarryOutside(passage, Link::kUp, [this, &passage, arrive = std::move(arrive)]() mutable {
    passage.entry->process().Run([this, &passage, arrive = std::move(arrive)]() mutable {
      if (passage.stage == Passage::Stage::kHeld) return passage.held.push_back(std::move(arrive));
      if (passage.stage == Passage::Stage::kForwarded) Forward(passage, std::move(arrive));
    });
  });
}

// Between the client and the entry.
void Router::CarryOutside(Passage& passage, Link::Direction direction,
                          std::function<void()> arrive) {
  Link& link = *passage.link;
  const std::string_view client = std::string_view(link.process).substr(0, link.process.find('.'));
  const std::string& server = passage.entry->machine();
  link.free_at[direction] = std::max(link.free_at[direction],
                                     direction == Link::kUp ? network_.Departure(client, server)
                                                            : network_.Departure(server, client));
  Link::Carry(world_, passage.link, direction, std::move(arrive));
}

// Between the entry and the owner.
void Router::Hop(Passage& passage, Link::Direction direction, std::function<void()> arrive) {
  if (passage.entry == passage.owner) return arrive();
  const Member& from = direction == Link::kUp ? *passage.entry : *passage.owner;
  Member& to = direction == Link::kUp ? *passage.owner : *passage.entry;
  Time& free_at = passage.free_at[direction];
  free_at = std::max(free_at, network_.Arrival(from.machine(), to.machine()));
  to.process().After(free_at - world_.now(), std::move(arrive));
}

void Router::Forward(Passage& passage, std::function<void()> arrive) {
  Hop(passage, Link::kUp, [&passage, arrive = std::move(arrive)]() mutable {
    if (passage.knocks) return passage.at_the_door.push_back(std::move(arrive));
    if (passage.link->host != nullptr) arrive();
  });
}

void Router::Route(Passage& passage) {
  if (!passage.entry->IsValid()) return End(passage);
  const store::Roster& roster = passage.entry->standing().roster;
  const auto fleet = std::ranges::find(roster.fleets, kBusyFleet, &store::FleetRow::name);
  const auto owner = fleet == roster.fleets.end()
                         ? roster.servers.end()
                         : std::ranges::find(roster.servers, fleet->owner, &store::ServerRow::id);
  if (passage.stage == Passage::Stage::kForwarded) {
    if (owner == roster.servers.end() || fleet->epoch != passage.epoch) End(passage);
    return;
  }
  if (owner == roster.servers.end()) return;
  // Another server that refuses the connection is tried again, until the roster names a new one.
  Member& target = find_(owner->address);
  if (!target.process().alive()) return;
  passage.stage = Passage::Stage::kForwarded;
  passage.owner = &target;
  passage.epoch = fleet->epoch;
  Hop(passage, Link::kUp, [this, &passage] {
    passage.knocks = true;
    if (std::ranges::count(open_, &passage) == 0) open_.push_back(&passage);
    Admit(passage);
  });
  for (std::function<void()>& arrive : std::exchange(passage.held, {})) {
    Forward(passage, std::move(arrive));
  }
}

void Router::Admit(Passage& passage) {
  const Member& owner = *passage.owner;
  if (owner.IsValid() && owner.IsRestoring()) return;
  passage.knocks = false;
  const std::vector<std::function<void()>> waiting = std::exchange(passage.at_the_door, {});
  const std::shared_ptr<Link>& link = passage.link;
  if (!owner.IsValid() || owner.host() == nullptr || link->server_closed) {
    world_.Note("{} refuses #{}", owner.process().name(), link->id);
    link->server_closed = true;
    return Carry(link, Link::kDown, link->on_closed);
  }
  owner.host()->Adopt(link);
  for (const std::function<void()>& arrive : waiting) arrive();
}

void Router::End(Passage& passage) {
  const std::shared_ptr<Link>& link = passage.link;
  world_.Note("{} ends #{}", passage.entry->process().name(), link->id);
  link->hung_up = true;
  passage.held.clear();
  CarryOutside(passage, Link::kDown, link->on_closed);
  if (std::exchange(passage.stage, Passage::Stage::kEnded) != Passage::Stage::kForwarded) return;
  Forward(passage, [link] { link->host->Forget(link); });
}

void Router::Review(Member& member) {
  for (Passage* passage : std::vector(open_)) {
    const bool is_routed =
        passage->stage == Passage::Stage::kHeld || passage->stage == Passage::Stage::kForwarded;
    if (passage->entry == &member && is_routed) Route(*passage);
    if (passage->owner == &member && passage->knocks) Admit(*passage);
  }
}

void Router::Abandon(Member& member) {
  for (Passage* passage : std::vector(open_)) {
    if (passage->stage == Passage::Stage::kEnded) continue;
    // The host's own streams are its server's to end, and a broken link ends in its own time.
    if (passage->entry == &member) {
      End(*passage);
    } else if (passage->owner == &member && passage->link->host == nullptr) {
      Admit(*passage);
    }
  }
}

}  // namespace grove::simulation
