#include "server/hosting/residents.h"

#include <fmt/format.h>

#include <algorithm>

#include "server/store/data_directory.h"

namespace grove::hosting {
namespace {

using rpc::Clock;
using server::LogLevel;

constexpr auto kLongestQuiescence = std::chrono::milliseconds(100);
constexpr auto kQuiescencePoll = std::chrono::milliseconds(5);
constexpr auto kRest = std::chrono::milliseconds(250);
// Another server may have made a fleet since the roster was read.
constexpr auto kTimeToHearOfAFleet = std::chrono::milliseconds(300);

absl::Status Refusal(const std::string& why) { return rpc::Untouched(absl::UnavailableError(why)); }

rpc::Locator::Place WaitFor(const std::string& why) { return rpc::Locator::NotYet{Refusal(why)}; }

absl::Status Moved() { return absl::UnavailableError("this server has stopped running the fleet"); }

}  // namespace

absl::Status NoDatabase() { return Refusal("this server cannot reach its database"); }

Residents::Residents(const Front& front, Council& council, const server::Options& options,
                     std::function<void()> changed)
    : front_(front),
      council_(council),
      limits_(options.limits),
      most_fleets_(options.max_fleets),
      changed_(std::move(changed)),
      news_{.lease = std::make_shared<Lease>(cluster::Time())} {}

void Residents::Hear(const Council::News& news) {
  if (news.standing.losses > news_.standing.losses) {
    server::Log(LogLevel::kError, "store_went_back",
                "the database has lost commits that it had acknowledged");
  }
  news_ = news;
  const std::map<std::string, cluster::Tenure>& tenures = news_.standing.tenures;
  for (auto entry = residents_.begin(); entry != residents_.end();) {
    const auto tenure = tenures.find(entry->first);
    const bool lasts = tenure != tenures.end() && tenure->second.epoch == entry->second.epoch;
    if (!lasts) Unseat(entry->second);
    entry = lasts ? std::next(entry) : residents_.erase(entry);
  }
  // The first to come gets the front loop.
  if (tenures.contains(store::kDefaultFleet)) {
    Admit(store::kDefaultFleet, tenures.at(store::kDefaultFleet));
  }
  for (const auto& [fleet, tenure] : tenures) {
    Admit(fleet, tenure);
    if (tenure.surrender) Surrender(residents_.at(fleet));
  }
  for (const store::FleetRow& row : news_.standing.roster.fleets) being_made_.erase(row.name);
  Review();
}

void Residents::BeginDrain() {
  draining_ = true;
  changed_();
}

void Residents::Admit(const std::string& fleet, const cluster::Tenure& tenure) {
  if (residents_.contains(fleet)) return;
  Resident& resident = residents_[fleet] = {.epoch = tenure.epoch};
  if (tenure.surrender) return Release(fleet, resident);
  resident.serial = ++counts_.tenures;
  const auto report = [this, &loop = front_.loop, fleet, serial = resident.serial](Report told) {
    loop.Post([this, fleet, serial, told = std::move(told)] { OnReport(fleet, serial, told); });
  };
  rpc::Pacing& pacing = front_.board.triage().pacing();
  Host::Charter charter{fleet, tenure, news_.lease, limits_, council_, pacing, report};
  if (front_seat_ == nullptr) {
    front_seat_ =
        ShareSeat(std::make_unique<FrontSeat>(std::move(charter), front_), front_.janitor);
    resident.seat = front_seat_;
  } else {
    resident.seat = NewSideSeat(std::move(charter), front_);
  }
  resident.seat->Tell([](Host& host) { host.Start(); });
}

void Residents::Surrender(Resident& resident) {
  if (resident.phase != Phase::kServing) return;
  resident.phase = Phase::kQuiescing;
  resident.until = Clock::now() + kLongestQuiescence;
}

void Residents::OnReport(const std::string& fleet, uint64_t serial, const Report& report) {
  const auto found = residents_.find(fleet);
  if (found == residents_.end() || found->second.serial != serial) return;
  Resident& resident = found->second;
  if (report.kind == Report::Kind::kStoreHealth) {
    resident.store_health = report.status;
  } else if (report.kind == Report::Kind::kRestored) {
    troubles_.erase(fleet);
    resident.phase = Phase::kServing;
    if (news_.standing.tenures.at(fleet).surrender) Surrender(resident);
    if (council_.shared()) {
      server::Log(LogLevel::kInfo, "fleet_taken",
                  fmt::format("{}, epoch {}", fleet, resident.epoch));
    }
  } else if (resident.phase == Phase::kRestoring) {
    Unseat(resident);
    resident.phase = Phase::kResting;
    resident.until = Clock::now() + kRest;
    if (std::exchange(troubles_[fleet], report.status) != report.status) {
      server::Log(LogLevel::kError, "restore_failed",
                  fmt::format("{}: {}", fleet, std::string(report.status.message())));
    }
  } else {
    Unseat(resident);
    if (!report.status.ok()) {
      server::Log(LogLevel::kError, "fleet_lost",
                  fmt::format("{}: {}", fleet, std::string(report.status.message())));
    } else if (council_.shared()) {
      server::Log(LogLevel::kInfo, "fleet_handed_over", fleet);
    }
    Release(fleet, resident);
  }
  Review();
}

void Residents::Unseat(Resident& resident) {
  if (resident.seat == nullptr) return;
  resident.seat->Tell([](Host& host) { host.Drop(absl::OkStatus()); });
  front_.board.FinishCallsOf(static_cast<rpc::Destination*>(resident.seat.get()), Moved());
  if (resident.seat == front_seat_) front_seat_ = nullptr;
  resident.seat = nullptr;
  resident.serial = 0;
  resident.store_health = absl::OkStatus();
}

void Residents::Release(const std::string& fleet, Resident& resident) {
  resident.phase = Phase::kReleased;
  council_.Release(fleet, resident.epoch);
}

void Residents::Review() {
  const Clock::time_point now = Clock::now();
  const bool has_lease = news_.lease->Holds();
  // After a freeze, the news may already have the next lease.
  const std::shared_ptr<const Lease> former =
      std::exchange(held_lease_, has_lease ? news_.lease : nullptr);
  if (former != nullptr && former != held_lease_ && !news_.has_left) {
    ++counts_.lapses;
    server::Log(LogLevel::kError, "lease_lapsed",
                "the database has not renewed this server's lease in time, so it runs no fleet");
  }
  next_review_ = Clock::time_point::max();
  if (has_lease && council_.shared()) {
    next_review_ = now + (news_.standing.valid_until - server::SinceBoot());
  }
  for (auto& [fleet, resident] : residents_) {
    if (resident.seat != nullptr && !has_lease) {
      resident.seat->Tell([](Host& host) { host.BeforeEvent(); });
    } else if (resident.phase == Phase::kResting) {
      if (now >= resident.until) Release(fleet, resident);
      next_review_ = std::min(next_review_, resident.until);
    } else if (resident.phase == Phase::kQuiescing) {
      const rpc::Destination* holder = resident.seat.get();
      next_review_ = std::min(next_review_, now + kQuiescencePoll);
      if (now < resident.until && front_.board.HasUnaryCallsOf(holder)) continue;
      resident.phase = Phase::kStopping;
      front_.board.FinishStreamsOf(holder, Moved());
      resident.seat->Tell([](Host& host) { host.Stop(); });
    }
  }
  // A lone server's epochs do not change, so it tries again in the same one.
  if (!council_.shared()) {
    std::erase_if(residents_, [](const auto& one) { return one.second.phase == Phase::kReleased; });
  }
  changed_();
}

void Residents::BeforeEvent() {
  if (front_seat_ != nullptr) front_seat_->host().BeforeEvent();
}

Clock::time_point Residents::AfterEvent() {
  if (next_review_ != Clock::time_point::max() && Clock::now() >= next_review_) Review();
  if (front_seat_ == nullptr) return next_review_;
  return std::min(next_review_, front_seat_->host().AfterEvent());
}

absl::StatusOr<rpc::Locator::Place> Residents::Locate(const rpc::Procedure& procedure,
                                                      const rpc::CallInfo& call) {
  if (!news_.lease->Holds()) return NoDatabase();
  const bool streams = procedure.method.stream != nullptr;
  if (const auto found = residents_.find(call.fleet); found != residents_.end()) {
    const Resident& resident = found->second;
    const bool stops = !streams && procedure.lane == rpc::Forwarder::Lane::kStops;
    if (resident.phase == Phase::kServing || (resident.phase == Phase::kQuiescing && stops)) {
      return Place(resident.seat.get());
    }
    if (resident.phase == Phase::kRestoring) return WaitFor(WhyNotHere(call.fleet));
  }
  if (draining_ && (streams || !council_.shared())) return Refusal("the server is shutting down");
  if (call.forwarded) return Refusal(WhyNotHere(call.fleet));

  const store::Roster& roster = news_.standing.roster;
  const auto row = std::ranges::find(roster.fleets, call.fleet, &store::FleetRow::name);
  if (row == roster.fleets.end()) return LocateUnknown(procedure, call.fleet);
  const auto owner = std::ranges::find(roster.servers, row->owner, &store::ServerRow::id);
  if (owner == roster.servers.end() || owner->id == news_.standing.server_id) {
    return WaitFor(WhyNotHere(call.fleet));
  }
  return Place(Elsewhere{owner->id, owner->address});
}

std::string Residents::WhyNotHere(const std::string& fleet) const {
  const auto trouble = troubles_.find(fleet);
  if (trouble == troubles_.end()) return fmt::format("the fleet {} has no owner ready yet", fleet);
  return fmt::format("the fleet {} cannot be restored: {}", fleet,
                     std::string(trouble->second.message()));
}

absl::StatusOr<rpc::Locator::Place> Residents::LocateUnknown(const rpc::Procedure& procedure,
                                                             const std::string& fleet) {
  if (being_made_.contains(fleet) || fleet == store::kDefaultFleet)
    return WaitFor(WhyNotHere(fleet));
  if (!procedure.makes_fleet) {
    return Place(NotYet{absl::NotFoundError(fmt::format("there is no fleet {}", fleet)),
                        council_.shared() ? kTimeToHearOfAFleet : Clock::duration()});
  }
  if (news_.standing.roster.fleets.size() + being_made_.size() >= most_fleets_) {
    return absl::ResourceExhaustedError(
        fmt::format("there is no fleet {}, and there are as many as --max-fleets", fleet));
  }
  being_made_.insert(fleet);
  council_.Create(fleet);
  return WaitFor(WhyNotHere(fleet));
}

rpc::Destination* Residents::Find(const std::string& fleet) {
  const auto found = residents_.find(fleet);
  if (found == residents_.end() || found->second.phase == Phase::kRestoring) return nullptr;
  return found->second.seat.get();
}

bool Residents::serving() const {
  return !draining_ && news_.lease->Holds() && std::ranges::all_of(residents_, [](const auto& one) {
    return one.second.store_health.ok();
  });
}

bool Residents::restoring() const {
  return std::ranges::any_of(residents_,
                             [](const auto& one) { return one.second.phase == Phase::kRestoring; });
}

absl::Status Residents::trouble() const {
  return troubles_.empty() ? absl::OkStatus() : troubles_.begin()->second;
}

std::map<std::string, std::shared_ptr<Seat>> Residents::Seats() const {
  std::map<std::string, std::shared_ptr<Seat>> seats;
  for (const auto& [fleet, resident] : residents_) {
    if (resident.phase == Phase::kServing) seats[fleet] = resident.seat;
  }
  return seats;
}

}  // namespace grove::hosting
