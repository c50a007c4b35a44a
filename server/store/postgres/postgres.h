#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "server/store/directory.h"
#include "server/store/store.h"

namespace grove::store {

// A PostgreSQL database that servers share. Thread-safe. What it opens may outlive it, has a
// connection of its own, made when first needed and again after a failure, and gives every call a
// deadline. History readers share connections. No error holds a password.
class Postgres {
 public:
  // Connects once, and makes or migrates the schema. Refuses one that is newer than it knows.
  // `patience` is the deadline of each call but Exchange. A Commit has 1 s more for each 4 MiB.
  static absl::StatusOr<std::unique_ptr<Postgres>> Open(
      const std::string& url, std::chrono::milliseconds patience = std::chrono::seconds(5));
  virtual ~Postgres() = default;

  // The hosts and the database's name.
  virtual std::string Describe() const = 0;
  // False if, when it was opened, the database had a standby that commits do not wait for.
  virtual bool replicates_in_step() const = 0;

  virtual std::unique_ptr<Directory> OpenDirectory() const = 0;
  // A fleet's rows, for its owner. Its Commit changes nothing and is Aborted once the fleet has
  // another epoch, or DataLoss if the database lacks a commit that it has acknowledged. No attempt
  // takes effect after a later one, and a frozen caller holds no lock. Scan fails likewise.
  virtual std::unique_ptr<Store> OpenFleet(const std::string& name, uint64_t epoch) const = 0;
};

}  // namespace grove::store
