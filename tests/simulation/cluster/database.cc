#include "tests/simulation/cluster/database.h"

#include <utility>

namespace grove::simulation {
namespace {

constexpr Duration kStoreTimeout = Ms(1500);
constexpr Duration kLatestLanding = Ms(3000);

}  // namespace

bool Database::HasEpoch(const std::string& fleet, uint64_t epoch) const {
  const auto row = directory_.fleets.find(fleet);
  return row != directory_.fleets.end() && row->second.epoch == epoch;
}

uint64_t Database::commits() const {
  const auto row = directory_.fleets.find(kBusyFleet);
  return row == directory_.fleets.end() ? 0 : row->second.commits;
}

void Database::Fail(Time time, Done done) {
  if (!done) return;
  world_.Trouble(time - world_.now());
  world_.At(time, [done = std::move(done)] { done(absl::UnavailableError("no answer")); });
}

void Database::Ask(const std::string& machine, Duration work, Duration timeout,
                   std::function<absl::Status()> effect, Done done) {
  const Time deadline = world_.now() + timeout;
  Time lands = network_.Arrival(machine, kDatabaseMachine) + work;
  if (Falters(15)) {  // The connection is reset, and the request goes on without it.
    lands += world_.Between(Ms(0), world_.Chance(50) ? Ms(100) : kLatestLanding);
    Fail(world_.now() + world_.Between(Ms(0), Ms(20)), std::exchange(done, {}));
    if (world_.Chance(30)) return;
  }
  if (lands >= deadline) Fail(deadline, std::exchange(done, {}));
  world_.At(lands, [this, &machine, deadline, effect = std::move(effect),
                    done = std::move(done)]() mutable {
    const Time answered = network_.Arrival(kDatabaseMachine, machine);
    if (world_.now() < down_until_) {
      return Fail(refuses_ ? std::min(answered, deadline) : deadline, std::move(done));
    }
    const absl::Status status = effect();
    if (!done) return;
    if (answered >= deadline || Falters(3)) return Fail(deadline, std::move(done));
    if (Falters(15)) return Fail(answered, std::move(done));
    world_.At(answered, [status, done = std::move(done)] { done(status); });
  });
}

void Database::Exchange(const std::string& machine, store::Errand errand, Duration timeout,
                        std::function<void(const absl::StatusOr<store::Roster>&)> done) {
  const auto roster = std::make_shared<absl::StatusOr<store::Roster>>();
  const auto effect = [this, roster, errand = std::move(errand)] {
    Apply(errand);
    *roster = directory_.Read();
    if (world_.plant == Plant::kEarlyEviction) {
      for (store::ServerRow& server : (*roster)->servers) server.lease /= 2;
    }
    return absl::OkStatus();
  };
  Ask(machine, {}, timeout, effect, [roster, done = std::move(done)](const absl::Status& status) {
    status.ok() ? done(*roster) : done(status);
  });
}

void Database::Apply(const store::Errand& errand) {
  std::vector<std::string> wanted;
  for (const store::Errand::Claim& claim : errand.claims) {
    const auto row = directory_.fleets.find(claim.fleet);
    if (row != directory_.fleets.end() && row->second.epoch == claim.from_epoch) {
      wanted.push_back(claim.fleet);
    }
  }
  directory_.Apply(errand, [this] { return Falters(30); });
  for (const store::Errand::Eviction& eviction : errand.evictions) {
    if (directory_.servers.contains(eviction.server_id)) continue;
    world_.Note("database: {} is rid of {}", errand.self.id, eviction.server_id);
  }
  for (const std::string& fleet : wanted) {
    const store::FleetRow& row = directory_.fleets.at(fleet);
    if (row.owner != errand.self.id) continue;
    world_.Note("database: {} has {} in epoch {}", row.owner, fleet, row.epoch);
    premises_.oracle.owners().OnClaimed(fleet, row.epoch);
  }
}

void Database::Commit(const std::string& machine, const std::shared_ptr<Handle>& handle,
                      std::shared_ptr<const store::Batch> batch, const Done& done) {
  const auto count = std::make_shared<uint64_t>();
  const auto effect = [this, handle, count, attempt = ++handle->attempts,
                       batch = std::move(batch)] {
    absl::Status status = Apply(*handle, attempt, batch);
    *count = commits();
    world_.Note("database: {} rows of epoch {}: {}, {} commits", batch->size(), handle->epoch,
                status.ToString(), *count);
    return status;
  };
  Ask(machine, premises_.settings.WriteTime(world_), kStoreTimeout, effect,
      [handle, count, done](const absl::Status& status) {
        if (status.ok()) handle->acknowledged = *count;
        done(status);
      });
}

absl::Status Database::Apply(Handle& handle, uint64_t attempt,
                             const std::shared_ptr<const store::Batch>& batch) {
  if (commits() < handle.acknowledged) return absl::DataLossError("commits are missing");
  const auto row = directory_.fleets.find(kBusyFleet);
  if (row == directory_.fleets.end() ||
      (row->second.epoch != handle.epoch && world_.plant != Plant::kNoFence)) {
    return absl::AbortedError("the fleet has another epoch");
  }
  if (attempt < handle.latest_landed) return absl::UnavailableError("a later attempt came first");
  GROVE_RETURN_IF_ERROR(premises_.disk.Commit(*batch));
  handle.latest_landed = attempt;
  ++row->second.commits;
  if (world_.may_go_back) log_.push_back(batch);
  premises_.oracle.owners().OnCommitted();
  return absl::OkStatus();
}

void Database::Reach(const std::string& machine, Duration work, Done done) {
  Ask(machine, work, kStoreTimeout, &absl::OkStatus, std::move(done));
}

void Database::GoDown(Duration span) {
  world_.Note("the database is down for {} ms", span / Ms(1));
  world_.Trouble(span);
  down_until_ = std::max(down_until_, world_.now() + span);
  refuses_ = world_.Chance(70);
}

void Database::Falter(Duration span) {
  world_.Note("the database falters for {} ms", span / Ms(1));
  world_.Trouble(span);
  falters_until_ = std::max(falters_until_, world_.now() + span);
}

void Database::GoBack(Duration lag) {
  if (std::exchange(standby_lags_, true)) return;
  world_.Note("the standby stops following");
  world_.After(lag, [this, directory = directory_, kept = log_.size()] {
    standby_lags_ = false;
    if (!world_.stormy) return;
    world_.Note("the standby takes over, and {} commits are lost", log_.size() - kept);
    world_.went_back = true;
    directory_ = directory;
    log_.resize(kept);
    premises_.disk = store::MemoryStore();
    for (const auto& batch : log_) premises_.disk.Commit(*batch).IgnoreError();
    premises_.oracle.owners().OnWentBack(commits());
    GoDown(world_.Between(Ms(0), world_.Chance(70) ? Ms(200) : kLease));
  });
}

}  // namespace grove::simulation
