#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"

// Where servers that share a database say that they live, and agree on who owns each fleet. It
// reads no clock: a server is dead once another has seen its beat stand still for its lease.
namespace grove::store {

struct ServerRow {
  std::string id;
  std::string address;
  std::string version;
  std::chrono::milliseconds lease = {};
  uint64_t beat = 0;
  bool draining = false;
};

struct FleetRow {
  std::string name;
  // If this names no server, the fleet is free.
  std::string owner;
  uint64_t epoch = 0;
  // Grows with each Store::Commit, across epochs.
  uint64_t commits = 0;
};

struct Roster {
  std::vector<ServerRow> servers;  // By ID.
  std::vector<FleetRow> fleets;    // By name.
};

// One transaction, in the order of these fields. A part whose row has changed, or is locked by
// someone else, is skipped. It may take effect long after it has been given up.
struct Errand {
  struct Eviction {
    std::string server_id;
    uint64_t beat = 0;
  };
  struct Tenure {
    std::string fleet;
    uint64_t epoch = 0;
  };
  struct Claim {
    std::string fleet;
    uint64_t from_epoch = 0;
    uint64_t to_epoch = 0;
  };

  // Replaces the row of that ID if its beat is lower, or with `joins` adds it. If it does neither,
  // nothing else is done.
  ServerRow self;
  bool joins = false;
  // Each is removed if it still has that beat.
  std::vector<Eviction> evictions;
  // Each becomes free if `self` owns it in that epoch.
  std::vector<Tenure> releases;
  // Added as free, with epoch 0, unless they exist.
  std::vector<std::string> new_fleets;
  // Each becomes `self`'s if it is free and still in `from_epoch`.
  std::vector<Claim> claims;
  // Removes `self`.
  bool leaves = false;
};

// One thread at a time may use it.
class Directory {
 public:
  virtual ~Directory() = default;

  // Returns the roster after the errand, within `timeout`. After OK, the errand survives what a
  // Store::Commit does. After an error it may or may not take effect. FailedPrecondition if the
  // schema has become newer than this release knows.
  virtual absl::StatusOr<Roster> Exchange(const Errand& errand,
                                          std::chrono::milliseconds timeout) = 0;
};

}  // namespace grove::store
