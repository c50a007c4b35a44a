#include "tests/simulation/cluster/member.h"

#include <utility>
#include <vector>

namespace grove::simulation {

Member::Member(Premises& premises, Database& database, Listener& listener, const Hardware& hardware,
               int life, Duration lease)
    : premises_(premises),
      database_(database),
      listener_(listener),
      hardware_(hardware),
      process_(world_, fmt::format("{}.{}", hardware.name, life), hardware.clock),
      steward_({.name = fmt::format("{:02}{}", world_.Pick(0, 99), process_.name()),
                .address = hardware.name,
                .lease = std::chrono::duration_cast<std::chrono::milliseconds>(lease)}),
      errand_timer_(world_, [this] { process_.Run([this] { RunErrand(); }); }),
      expiry_timer_(world_, [this] { process_.Run([this] { Review(); }); }) {
  world_.Note("{} starts", process_.name());
  steward_.Create(kBusyFleet);
  errand_timer_.RingBy(world_.now());
}

Duration Member::UnixTime() const {
  return world_.now().time_since_epoch() + hardware_.wall_clock_lead;
}

bool Member::IsValid() const {
  if (world_.plant == Plant::kNoLapse && !lodgings_.empty()) return true;
  return process_.Now() < Time(standing().valid_until);
}

bool Member::Serves(const std::string& fleet) const {
  const auto found = lodgings_.find(fleet);
  return found != lodgings_.end() && found->second.phase == Lodging::Phase::kServing;
}

bool Member::IsRestoring() const {
  const auto found = lodgings_.find(kBusyFleet);
  return found != lodgings_.end() && found->second.phase == Lodging::Phase::kRestoring;
}

bool Member::Has(const std::string& fleet, uint64_t number) const {
  const auto found = lodgings_.find(fleet);
  return found != lodgings_.end() && found->second.number == number;
}

void Member::Create(const std::string& fleet) {
  process_.Run([this, fleet] {
    steward_.Create(fleet);
    Review();
  });
}

void Member::Drain() {
  draining_ = true;
  process_.Run([this] {
    world_.Note("{} is asked to stop", process_.name());
    steward_.Drain();
    Review();
  });
}

void Member::RunErrand() {
  if (process_.Now() < Time(steward_.next_errand())) return Review();
  store::Errand errand = steward_.Begin(process_.Now().time_since_epoch(), UnixTime() / Ms(1));
  const auto done = [this](const absl::StatusOr<store::Roster>& result) {
    // A freeze may also fall between the reading of the clock and its use.
    const std::optional<Time> read_early =
        process_.running() || world_.Chance(70) ? std::nullopt : std::optional(process_.Now());
    process_.Run([this, result, read_early] {
      steward_.End(result, read_early.value_or(process_.Now()).time_since_epoch());
      if (result.ok()) owners_.OnRosterSeen(process_.name(), *result);
      if (!steward_.has_left()) return Review();
      world_.Note("{} has left", process_.name());
      End();
    });
  };
  const Duration patience = process_.clock().TrueSpan(steward_.patience());
  database_.Exchange(machine(), std::move(errand), patience, done);
  if (!IsValid()) Review();
}

// Makes the lodgings follow the standing.
void Member::Review() {
  const std::map<std::string, cluster::Tenure>& tenures = standing().tenures;
  for (auto next = lodgings_.begin(); next != lodgings_.end();) {
    const auto& [fleet, lodging] = *next++;
    const auto tenure = tenures.find(fleet);
    if (!IsValid()) {
      Vacate(std::string(fleet), "its lease has run out");
    } else if (tenure == tenures.end() || tenure->second.epoch != lodging.epoch) {
      Vacate(std::string(fleet), "its tenure is gone");
    }
  }
  const Time valid_until = process_.clock().True(Time(standing().valid_until));
  for (auto next = tenures.begin(); next != tenures.end() && IsValid();) {
    const auto [fleet, tenure] = *next++;
    const auto [found, is_new] = lodgings_.try_emplace(fleet);
    Lodging& lodging = found->second;
    owners_.OnRight(process_.name(), fleet, tenure.epoch, valid_until);
    if (is_new) lodging = {++lodgings_made_, tenure.epoch};
    if (tenure.surrender) {
      Surrender(fleet, lodging);
    } else if (is_new) {
      Restore(fleet, lodging.number);
    }
    if (!process_.alive()) return;
  }
  if (valid_until > world_.now()) expiry_timer_.RingBy(valid_until);
  errand_timer_.RingBy(process_.clock().True(Time(steward_.next_errand())));
  listener_.OnChanged(*this);
}

void Member::Restore(const std::string& fleet, uint64_t number) {
  const Duration work =
      world_.Between(Ms(0), world_.lags() && world_.Chance(15) ? Ms(900) : Ms(50));
  database_.Reach(machine(), work, [this, fleet, number](const absl::Status& status) {
    process_.After(status.ok() ? Ms(0) : Ms(100), [this, fleet, number, status] {
      Review();
      if (!Has(fleet, number) || !process_.alive()) return;
      if (!status.ok()) return Restore(fleet, number);
      if (!database_.HasEpoch(fleet, lodgings_.at(fleet).epoch)) {
        Vacate(fleet, "the database has refused a read");
        return Review();
      }
      lodgings_.at(fleet).phase = Lodging::Phase::kServing;
      if (fleet == kBusyFleet) BootHost(standing().tenures.at(fleet));
      if (process_.alive()) listener_.OnChanged(*this);
    });
  });
}

void Member::BootHost(const cluster::Tenure& tenure) {
  const bool pauses = tenure.went_back && world_.plant != Plant::kLossGoesUnheeded;
  owners_.OnRestoring(process_.name(), tenure.epoch, pauses);
  witnessed_ = tenure.commits;
  handle_ = std::make_shared<Database::Handle>(Database::Handle{tenure.epoch, database_.commits()});
  host_ = &hosts_.emplace_back(premises_, static_cast<Machine&>(*this), process_, tenure.epoch);
  host_->Boot(UnixTime(), [this, pauses](fleet::Fleet& fleet) {
    if (pauses) listener_.OnWentBack(fleet);
  });
}

void Member::Surrender(const std::string& fleet, Lodging& lodging) {
  const Lodging::Phase was = std::exchange(lodging.phase, Lodging::Phase::kSurrendering);
  if (was == Lodging::Phase::kRestoring) return Vacate(fleet, "it is not wanted here");
  if (was == Lodging::Phase::kSurrendering) return;
  // It serves its streams for a moment more, while the calls in hand end.
  const Duration moment = world_.Between(Ms(0), Ms(world_.Chance(70) ? 5 : 100));
  process_.After(moment, [this, fleet, number = lodging.number] {
    if (!Has(fleet, number)) return;
    if (fleet == kBusyFleet) return host_->Surrender();
    Vacate(fleet, "it is handed over");
    Review();
  });
}

void Member::Vacate(const std::string& fleet, const char* why) {
  world_.Note("{} drops {}: {}", process_.name(), fleet, why);
  owners_.OnGaveUp(process_.name(), fleet);
  const bool has_host = fleet == kBusyFleet && host_ != nullptr;
  if (has_host) steward_.Witness(fleet, witnessed_);
  steward_.Release(fleet, lodgings_.extract(fleet).mapped().epoch);
  if (!has_host) return;
  for (const auto& [id, link] : std::exchange(host_, nullptr)->Drop()) {
    premises_.carry_down(link, link->on_closed);
  }
}

void Member::Crash() {
  if (!process_.alive()) return;
  world_.Note("{} crashes", process_.name());
  End();
}

void Member::End() {
  process_.End();
  for (const auto& entry : std::exchange(lodgings_, {})) {
    owners_.OnGaveUp(process_.name(), entry.first);
  }
  listener_.OnEnded(*this, host_ == nullptr ? Links() : std::exchange(host_, nullptr)->Drop());
}

bool Member::MayAct() {
  if (IsValid()) return true;
  Review();
  return false;
}

void Member::AfterTurn() {
  if (!host_->has_finished()) return;
  process_.Run([this, host = host_] {
    if (host != host_) return;
    Vacate(kBusyFleet, "it is handed over");
    Review();
  });
}

void Member::Commit(std::shared_ptr<const store::Batch> batch,
                    std::function<void(const absl::Status&)> done) {
  const auto judge = [this, host = host_, done = std::move(done)](const absl::Status& status) {
    if (status.ok()) {
      process_.Run([this, host] {
        if (host == host_) owners_.OnAcknowledged(process_.name(), ++witnessed_);
      });
    }
    if (!absl::IsAborted(status) && !absl::IsDataLoss(status)) return done(status);
    process_.Run([this, host] {
      if (host != host_) return;
      Vacate(kBusyFleet, "the database has refused a commit");
      Review();
    });
  };
  database_.Commit(machine(), handle_, std::move(batch), judge);
}

void Member::ReachHistory(std::function<void(const absl::Status&)> done) {
  database_.Reach(machine(), {}, std::move(done));
}

}  // namespace grove::simulation
