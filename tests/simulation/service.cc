#include "tests/simulation/service.h"

#include <algorithm>
#include <utility>

namespace grove::simulation {

Service::Service(World& world, Oracle& oracle)
    : world_(world),
      oracle_(oracle),
      premises_{world, oracle,
                [this](const std::shared_ptr<Link>& link, std::function<void()> arrive) {
                  Carry(link, Link::kDown, std::move(arrive));
                }} {}

void Service::Run(Job job) {
  if (premises_.newest != nullptr) premises_.newest->Run(std::move(job));
}

std::shared_ptr<Link> Service::Dial(const std::string& process) {
  auto link = std::make_shared<Link>(Link{.id = ++last_stream_, .process = process});
  return Connect(link) ? link : nullptr;
}

void Service::Arrive(const std::shared_ptr<Link>& link, Job job) {
  Carry(link, Link::kUp, [link, job = std::move(job)]() mutable {
    link->host->Run([link, job = std::move(job)](fleet::Fleet& fleet) {
      if (!link->server_closed) job(fleet);
    });
  });
}

void Service::Send(const std::shared_ptr<Link>& link, v1::ExecuteRequest request) {
  Arrive(link, [this, link, request = std::move(request)](fleet::Fleet& fleet) {
    if (world_.trace() && !request.has_heartbeat()) {
      v1::ExecuteRequest brief = request;
      if (brief.has_hello()) brief.mutable_hello()->clear_offers();
      world_.Note("server <- {}#{} {}", link->process, link->id, Brief(brief));
    }
    fleet.OnExecuteMessage(request, {link->id, principal_});
  });
}

void Service::Send(const std::shared_ptr<Link>& link, v1::FeedRequest request) {
  Arrive(link, [this, link, request = std::move(request)](fleet::Fleet& fleet) {
    if (request.readings().empty()) fleet.OnFeedMessage(request, {link->id, principal_});
    for (const v1::Reading& reading : request.readings()) {
      if (link->server_closed) return;
      if (world_.trace()) world_.Note("server <- #{} {}", link->id, reading.ShortDebugString());
      // One at a time, since the server may act on each before it takes the next.
      v1::FeedRequest single;
      *single.add_readings() = reading;
      if (&reading == &*request.readings().rbegin()) single.set_sequence(request.sequence());
      oracle_.Received(reading);
      fleet.OnFeedMessage(single, {link->id, principal_});
    }
  });
}

bool Service::IsQuiet(const Link& link) const {
  return link.host == premises_.newest && link.host->serves() && !link.broken && !link.hung_up &&
         !link.server_closed && !link.draining && link.on_its_way == 0 &&
         !IsMidWork(link.host->fleet());
}

bool Service::IsQuiet(const std::string& process) const {
  return std::ranges::any_of(premises_.newest->links(), [&](const auto& entry) {
    return entry.second->process == process && entry.second->welcomed && IsQuiet(*entry.second);
  });
}

void Service::HangUp(const std::shared_ptr<Link>& link) {
  link->hung_up = true;
  Carry(link, Link::kUp, [link] { link->host->Forget(link); });
}

void Service::Break(const std::shared_ptr<Link>& link) {
  world_.Note("link #{} breaks", link->id);
  link->broken = true;
  const auto notice = [&] {
    const Duration delay = world_.Between(Ms(0), world_.Chance(70) ? Ms(20) : 2 * kLease);
    world_.Trouble(delay);
    return delay;
  };
  world_.After(notice(), [link] {
    if (link->host != nullptr) return link->host->Forget(link);
    link->server_closed = true;
  });
  world_.After(notice(), link->on_closed);
}

void Service::Orphan(const std::shared_ptr<Link>& link) {
  if (!world_.gentle && world_.Chance(30)) return Break(link);
  Carry(link, Link::kDown, link->on_closed);
}

void Service::FillDisk(Duration span) {
  premises_.disk.full = true;
  world_.Trouble(span);
  world_.After(span, [this] { premises_.disk.full = false; });
}

std::string Service::Leftovers() {
  using enum store::Table;
  if (premises_.newest == nullptr || !premises_.newest->serves()) {
    return "a server that is not running";
  }
  store::MemoryStore& disk = premises_.disk;
  const fleet::Footprint footprint = premises_.newest->fleet().footprint();
  const size_t rows = disk.rows(kTrees).size() + disk.rows(kRuns).size() +
                      disk.rows(kSources).size() + disk.rows(kHolds).size() +
                      disk.rows(store::Table::kResources).size();
  const size_t values = disk.rows(kValues).size();
  if (footprint.stations + footprint.executors + footprint.waits + rows + values == 0) return "";
  return fmt::format("{} stations, {} executors, {} waits, {} large values and {} other rows",
                     footprint.stations, footprint.executors, footprint.waits, values, rows);
}

}  // namespace grove::simulation
