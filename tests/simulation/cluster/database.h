#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "tests/simulation/cluster/memory_directory.h"
#include "tests/simulation/cluster/network.h"
#include "tests/simulation/host.h"

namespace grove::simulation {

// The one fleet that has trees. Any other is idle.
inline constexpr const char* kBusyFleet = "default";
inline constexpr const char* kDatabaseMachine = "database";

// PostgreSQL, as store/directory.h and store/postgres/postgres.h describe it. Each call is from the
// machine that it names, and is answered once. After an error it may still take effect.
class Database {
 public:
  using Done = std::function<void(const absl::Status&)>;

  // What OpenFleet returns.
  struct Handle {
    uint64_t epoch = 0;
    uint64_t acknowledged = 0;  // The fleet's count of commits, as last seen.
    uint64_t attempts = 0;
    uint64_t latest_landed = 0;
  };

  Database(Premises& premises, Network& network) : premises_(premises), network_(network) {}

  void Exchange(const std::string& machine, store::Errand errand, Duration timeout,
                std::function<void(const absl::StatusOr<store::Roster>&)> done);
  void Commit(const std::string& machine, const std::shared_ptr<Handle>& handle,
              std::shared_ptr<const store::Batch> batch, const Done& done);
  // For a read, which takes `work` and is of the disk as it is when `done` is called.
  void Reach(const std::string& machine, Duration work, Done done);

  // It refuses connections, or else says nothing.
  void GoDown(Duration span);
  // Requests and answers are lost or late, and rows are locked.
  void Falter(Duration span);
  // A standby stops following, and takes over after `lag`.
  void GoBack(Duration lag);

  const MemoryDirectory& directory() const { return directory_; }
  bool HasEpoch(const std::string& fleet, uint64_t epoch) const;
  // The busy fleet's.
  uint64_t commits() const;

 private:
  void Ask(const std::string& machine, Duration work, Duration timeout,
           std::function<absl::Status()> effect, Done done);
  void Fail(Time time, Done done);
  void Apply(const store::Errand& errand);
  absl::Status Apply(Handle& handle, uint64_t attempt,
                     const std::shared_ptr<const store::Batch>& batch);
  bool Falters(int percent) { return world_.now() < falters_until_ && world_.Chance(percent); }

  Premises& premises_;
  World& world_ = premises_.world;
  Network& network_;
  MemoryDirectory directory_;
  std::vector<std::shared_ptr<const store::Batch>> log_;
  Time down_until_;
  bool refuses_ = false;
  Time falters_until_;
  bool standby_lags_ = false;
};

}  // namespace grove::simulation
