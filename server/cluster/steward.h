#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "server/store/directory.h"

namespace grove::cluster {

// On this server's own clock, which must count suspension and be within 5% of the others' in rate.
using Time = std::chrono::nanoseconds;

// The right to run one fleet.
struct Tenure {
  uint64_t epoch = 0;
  uint64_t commits = 0;  // The fleet's count, as it was claimed.
  // The database has lost commits of this fleet, so it must be paused before anything starts.
  bool went_back = false;
  // Its host should stop, store what is pending, and call Steward::Release.
  bool surrender = false;

  bool operator==(const Tenure&) const = default;
};

// What the rest of a server goes by. It is void from `valid_until` on: from then a fleet of these
// tenures must take no request and send nothing, and is dropped as in a crash. No other server
// claims one before that.
struct Standing {
  std::string server_id;
  Time valid_until = {};
  std::map<std::string, Tenure> tenures;
  store::Roster roster;
  uint64_t losses = 0;  // How often it has noticed that any fleet had lost commits.
};

// Keeps one server's lease, and decides which fleets it takes and gives up. It does no I/O and
// reads no clock. Its driver has one errand under way at a time: at next_errand() it calls Begin,
// gives the errand to the Directory, and calls End with the result.
class Steward {
 public:
  struct Settings {
    std::string name;  // Random, and new for each process.
    std::string address;
    std::string version;
    std::chrono::milliseconds lease = std::chrono::seconds(1);
  };

  explicit Steward(Settings settings);

  Time next_errand() const { return next_errand_; }
  // `unix_ms` keeps epochs growing even in a database that is restored from a backup.
  store::Errand Begin(Time now, uint64_t unix_ms);
  // How long to wait for the Directory.
  std::chrono::milliseconds patience() const { return settings_.lease; }
  void End(const absl::StatusOr<store::Roster>& result, Time now);

  // Makes a fleet, unless it exists.
  void Create(const std::string& fleet);
  // The database has acknowledged at least this many commits of the fleet. Due whenever a host
  // ends, also by a lapse, and before its Release. It shows a loss that falls between two errands.
  void Witness(const std::string& fleet, uint64_t commits);
  // Its host has stopped for good in this epoch.
  void Release(const std::string& fleet, uint64_t epoch);
  // Before a planned stop: takes no more fleets, surrenders all, and then leaves the roster.
  void Drain();
  bool has_left() const { return phase_ == Phase::kLeft; }

  const Standing& standing() const { return standing_; }

 private:
  enum class Phase { kOutside, kMember, kLeft };

  // Another server's beat, and since when it has been that.
  struct Sighting {
    uint64_t beat = 0;
    Time since = {};
    Time first_seen = {};
  };

  void Hurry();
  void Lapse();
  void Observe(const store::Roster& roster, Time now);
  void TakeTenures(const store::Roster& roster);
  std::vector<store::Errand::Eviction> Evictions(Time now) const;
  std::map<std::string, size_t> Loads(const std::vector<store::Errand::Eviction>& leaving) const;
  void AddClaims(store::Errand& errand, uint64_t unix_ms) const;
  void Rebalance(Time now);
  Time NextExpiry() const;

  const Settings settings_;
  Phase phase_ = Phase::kOutside;
  bool draining_ = false;
  uint64_t joins_ = 0;
  uint64_t beat_ = 0;
  Time sent_ = {};
  bool sent_leave_ = false;
  Time next_errand_ = {};  // Never, while one is under way.
  Standing standing_;
  std::map<std::string, Sighting> sightings_;
  std::map<std::string, store::FleetRow>
      furthest_;  // The highest epoch seen, and the last commits.
  std::map<std::string, store::FleetRow> went_back_;  // The same, when commits were lost.
  std::map<std::string, uint64_t> last_epochs_;       // Of its own tenures.
  std::map<std::string, uint64_t> witnessed_;         // Since the last errand began.
  std::set<std::string> unchecked_;  // Witnessed before that, and in no roster since.
  std::set<std::string> wanted_;
  std::map<std::string, uint64_t> released_;
};

}  // namespace grove::cluster
