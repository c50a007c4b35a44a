#include "server/cluster/steward.h"

#include <algorithm>
#include <utility>

namespace grove::cluster {
namespace {

using store::Errand;

constexpr int kRenewalsPerLease = 10;
constexpr int kErrandsPerLeaseInAHurry = 50;
// So that a server which keeps crashing is given nothing that was safe elsewhere.
constexpr int kLeasesBeforeRebalancing = 10;

bool Lists(const store::Roster& roster, const std::string& server_id) {
  return std::ranges::find(roster.servers, server_id, &store::ServerRow::id) !=
         roster.servers.end();
}

bool Evicts(const std::vector<Errand::Eviction>& evictions, const std::string& server_id) {
  return std::ranges::find(evictions, server_id, &Errand::Eviction::server_id) != evictions.end();
}

bool Releases(const Errand& errand, const std::string& fleet) {
  return std::ranges::find(errand.releases, fleet, &Errand::Tenure::fleet) != errand.releases.end();
}

bool HasFreeFleet(const store::Roster& roster) {
  return std::ranges::any_of(roster.fleets,
                             [&](const store::FleetRow& row) { return !Lists(roster, row.owner); });
}

auto LeastLoaded(std::map<std::string, size_t>& loads) {
  return std::min_element(loads.begin(), loads.end(),
                          [](const auto& a, const auto& b) { return a.second < b.second; });
}

}  // namespace

Steward::Steward(Settings settings) : settings_(std::move(settings)) {}

Errand Steward::Begin(Time now, uint64_t unix_ms) {
  if (phase_ == Phase::kMember && now >= standing_.valid_until) Lapse();
  // A new ID each time, so that no late errand brings an evicted one back.
  if (phase_ == Phase::kOutside) {
    standing_.server_id = settings_.name + "-" + std::to_string(++joins_);
  }
  // Only an errand that is sent after a commit is sure to show it.
  for (const auto& [fleet, commits] : std::exchange(witnessed_, {})) {
    unchecked_.insert(fleet);
    furthest_[fleet].commits = std::max(furthest_[fleet].commits, commits);
  }
  sent_ = now;
  next_errand_ = Time::max();
  Errand errand{.self = {standing_.server_id, settings_.address, settings_.version, settings_.lease,
                         ++beat_, draining_},
                .joins = phase_ == Phase::kOutside,
                .evictions = Evictions(now),
                .new_fleets = {wanted_.begin(), wanted_.end()}};
  for (const auto& [fleet, epoch] : released_) {
    if (!unchecked_.contains(fleet)) errand.releases.push_back({fleet, epoch});
  }
  if (!draining_) AddClaims(errand, unix_ms);
  // It stays until its fleets have owners, to learn where to send the calls that wait for them.
  errand.leaves =
      draining_ && standing_.tenures.empty() &&
      (Loads(errand.evictions).empty() || (released_.empty() && !HasFreeFleet(standing_.roster)));
  sent_leave_ = errand.leaves;
  return errand;
}

void Steward::End(const absl::StatusOr<store::Roster>& result, Time now) {
  const Time valid_until = sent_ + Time(settings_.lease) * 9 / 10;
  const bool in_time = now < (phase_ == Phase::kMember ? standing_.valid_until : valid_until);
  if (result.ok()) Observe(*result, now);
  const bool held_back = result.ok() && !std::exchange(unchecked_, {}).empty();
  if (sent_leave_) {
    phase_ = Phase::kLeft;
    return;
  }
  const bool listed = result.ok() && Lists(*result, standing_.server_id);
  // A row that someone else has locked keeps its beat.
  if (listed && in_time && sightings_.at(standing_.server_id).beat == beat_) {
    phase_ = Phase::kMember;
    standing_.valid_until = valid_until;
    TakeTenures(*result);
    Rebalance(now);
  } else if ((result.ok() && !listed) || !in_time) {
    Lapse();
  }
  if (draining_ && phase_ == Phase::kOutside) {
    phase_ = Phase::kLeft;
    return;
  }
  const store::Roster& roster = standing_.roster;
  const bool hurried =
      result.ok() && (!released_.empty() || !wanted_.empty() || HasFreeFleet(roster) ||
                      std::ranges::any_of(roster.servers, &store::ServerRow::draining));
  const Time rest =
      Time(settings_.lease) / (hurried ? kErrandsPerLeaseInAHurry : kRenewalsPerLease);
  next_errand_ = held_back ? sent_ : sent_ + rest;
  if (const Time expiry = NextExpiry(); expiry > sent_) {
    next_errand_ = std::min(next_errand_, expiry);
  }
}

void Steward::Create(const std::string& fleet) {
  const std::vector<store::FleetRow>& known = standing_.roster.fleets;
  if (std::ranges::find(known, fleet, &store::FleetRow::name) != known.end()) return;
  if (wanted_.insert(fleet).second) Hurry();
}

void Steward::Witness(const std::string& fleet, uint64_t commits) {
  witnessed_[fleet] = std::max(witnessed_[fleet], commits);
}

void Steward::Release(const std::string& fleet, uint64_t epoch) {
  const auto tenure = standing_.tenures.find(fleet);
  if (tenure == standing_.tenures.end() || tenure->second.epoch != epoch) return;
  standing_.tenures.erase(tenure);
  released_[fleet] = epoch;
  Hurry();
}

void Steward::Drain() {
  draining_ = true;
  for (auto& [fleet, tenure] : standing_.tenures) tenure.surrender = true;
  Hurry();
}

void Steward::Hurry() {
  if (next_errand_ != Time::max()) next_errand_ = sent_;
}

void Steward::Lapse() {
  phase_ = Phase::kOutside;
  standing_.valid_until = {};
  standing_.tenures.clear();
  released_.clear();
}

void Steward::Observe(const store::Roster& roster, Time now) {
  std::map<std::string, Sighting> sightings;
  for (const store::ServerRow& server : roster.servers) {
    Sighting& sighting =
        sightings_.try_emplace(server.id, Sighting{server.beat, now, now}).first->second;
    if (std::exchange(sighting.beat, server.beat) != server.beat) sighting.since = now;
    sightings[server.id] = sighting;
  }
  sightings_ = std::move(sightings);

  for (const auto& [fleet, furthest] : furthest_) wanted_.insert(fleet);
  for (const store::FleetRow& row : roster.fleets) {
    wanted_.erase(row.name);
    store::FleetRow& furthest = furthest_[row.name];
    furthest.epoch = std::max(furthest.epoch, row.epoch);
    const bool fell = row.commits < furthest.commits;
    furthest.commits = row.commits;
    if (fell) {
      went_back_[row.name] = furthest;
      ++standing_.losses;
      continue;
    }
    // A later owner has stored something, and so its Pause, if it noticed too.
    const auto loss = went_back_.find(row.name);
    if (loss == went_back_.end()) continue;
    if (row.epoch > loss->second.epoch && row.commits > loss->second.commits) {
      went_back_.erase(loss);
    } else {
      loss->second.commits = row.commits;
    }
  }
  standing_.roster = roster;
}

void Steward::TakeTenures(const store::Roster& roster) {
  std::map<std::string, Tenure> tenures;
  std::map<std::string, uint64_t> still_released;
  for (const store::FleetRow& row : roster.fleets) {
    if (row.owner != standing_.server_id) continue;
    if (const auto given = released_.find(row.name);
        given != released_.end() && given->second == row.epoch) {
      still_released.insert(*given);
      continue;
    }
    const auto loss = went_back_.find(row.name);
    const bool lost = loss != went_back_.end();
    Tenure tenure{.epoch = row.epoch, .commits = row.commits, .went_back = lost};
    if (const auto held = standing_.tenures.find(row.name);
        held != standing_.tenures.end() && held->second.epoch == row.epoch) {
      tenure = held->second;
    } else if (row.epoch > last_epochs_[row.name]) {
      last_epochs_[row.name] = row.epoch;
    } else {
      tenure.surrender = true;  // It has had this epoch, and robots may have seen a later one.
    }
    // What is in memory is ahead of the database, so it starts over from there.
    const bool ahead = lost && row.epoch <= loss->second.epoch;
    tenure.surrender = tenure.surrender || draining_ || ahead;
    tenures[row.name] = tenure;
  }
  standing_.tenures = std::move(tenures);
  released_ = std::move(still_released);
}

std::vector<Errand::Eviction> Steward::Evictions(Time now) const {
  std::vector<Errand::Eviction> evictions;
  for (const store::ServerRow& server : standing_.roster.servers) {
    if (server.id == standing_.server_id) continue;
    const bool former_self = server.id.starts_with(settings_.name + "-");
    if (former_self || now >= sightings_.at(server.id).since + server.lease) {
      evictions.push_back({server.id, server.beat});
    }
  }
  return evictions;
}

// How many fleets each server has that could take one more.
std::map<std::string, size_t> Steward::Loads(const std::vector<Errand::Eviction>& leaving) const {
  std::map<std::string, size_t> loads;
  for (const store::ServerRow& server : standing_.roster.servers) {
    const bool falters = sent_ - sightings_.at(server.id).since > Time(server.lease) / 2;
    if (server.id == standing_.server_id || server.draining || falters) continue;
    if (!Evicts(leaving, server.id)) loads[server.id] = 0;
  }
  if (!draining_) loads[standing_.server_id] = 0;
  for (const store::FleetRow& row : standing_.roster.fleets) {
    if (const auto load = loads.find(row.owner); load != loads.end()) ++load->second;
  }
  return loads;
}

// Every server deals the free fleets out in the same way, and claims its own share.
void Steward::AddClaims(Errand& errand, uint64_t unix_ms) const {
  std::map<std::string, size_t> loads = Loads(errand.evictions);
  for (const store::FleetRow& row : standing_.roster.fleets) {
    // One that has lost commits, or may have, must not slip to a server that has not noticed.
    const bool keeps = went_back_.contains(row.name) || unchecked_.contains(row.name);
    const bool is_free = !Lists(standing_.roster, row.owner) || Evicts(errand.evictions, row.owner);
    if (!is_free && !(keeps && Releases(errand, row.name))) continue;
    const auto taker = LeastLoaded(loads);
    ++taker->second;
    if (taker->first != standing_.server_id && !keeps) continue;
    errand.claims.push_back(
        {row.name, row.epoch, std::max(furthest_.at(row.name).epoch + 1, unix_ms)});
  }
}

void Steward::Rebalance(Time now) {
  std::map<std::string, Tenure>& tenures = standing_.tenures;
  if (draining_ || !released_.empty() || HasFreeFleet(standing_.roster) ||
      std::ranges::any_of(tenures, [](const auto& entry) { return entry.second.surrender; })) {
    return;
  }
  std::map<std::string, size_t> loads = Loads(Evictions(now));
  const auto taker = LeastLoaded(loads);
  if (tenures.size() <= taker->second + 1) return;
  const Time known_for = now - sightings_.at(taker->first).first_seen;
  if (known_for < settings_.lease * kLeasesBeforeRebalancing) return;
  // One that has lost commits would come straight back, with its Pause never stored.
  const auto given = std::find_if(tenures.rbegin(), tenures.rend(), [this](const auto& entry) {
    return !went_back_.contains(entry.first);
  });
  if (given != tenures.rend()) given->second.surrender = true;
}

Time Steward::NextExpiry() const {
  Time next = Time::max();
  for (const store::ServerRow& server : standing_.roster.servers) {
    if (server.id == standing_.server_id) continue;
    next = std::min(next, sightings_.at(server.id).since + server.lease);
  }
  return next;
}

}  // namespace grove::cluster
