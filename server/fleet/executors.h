#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/container/btree_map.h"
#include "absl/container/flat_hash_map.h"
#include "grove/v1/robot_service.pb.h"
#include "server/fleet/alarms.h"
#include "server/fleet/selector.h"

namespace grove::fleet {

// The terms on which an executor serves a leaf.
struct Offer {
  LeafKind kind = LeafKind::kAction;
  v1::Offer::OnInterrupt on_interrupt = v1::Offer::ASK;
  Duration halt_timeout = {};
};

// What a Hello says that an executor serves.
struct Service {
  Duration lease = kDefaultLease;
  std::vector<std::string> tree_ids;  // Sorted.
  std::optional<Selector> selector;
  std::map<std::string, Offer> offers;  // By leaf.
};

// A robot program, across its streams and restarts. It is kept while it has a lease or may be
// running something.
class Executor final : public Alarm {
 public:
  Executor(Fleet& fleet, std::string executor_id);

  bool connected() const { return stream != 0; }
  bool Serves(const std::string& tree_id, const Labels& labels) const;
  void RenewLease();

  const std::string id;
  // The run of its process. After a restart of the server, those that stored executions name.
  std::vector<std::string> processes;
  std::shared_ptr<const Principal> principal;
  Service service;
  uint64_t seniority = 0;  // Lower is earlier.
  uint64_t sequence = 0;   // Of its last Hello or Heartbeat.
  StreamId stream = 0;
  Time heard;
  bool lost = false;
  bool expected = false;  // Known from the store alone.
  // How many of each station's executions it has.
  absl::btree_map<Station*, size_t, ById> stations;

 private:
  void Ring() override;

  Fleet& fleet_;
};

// Finds who serves a leaf.
class Executors {
 public:
  struct Match {
    Executor* executor = nullptr;  // Null if no one with a lease offers it.
    const Offer* offer = nullptr;
  };

  const std::map<std::string, std::unique_ptr<Executor>>& all() const { return by_id_; }
  Executor* Find(const std::string& id) const;
  Executor* OnStream(StreamId stream) const;
  Executor& FindOrAdd(Fleet& fleet, const std::string& id);

  // `kind` may be kUnbound for any, and `only` empty for any executor.
  Match Best(const std::string& tree_id, const Labels& labels, const std::string& leaf,
             LeafKind kind, const std::string& only = {}) const;

  void Connect(Executor& executor, StreamId stream, Service service);
  void Disconnect(Executor& executor);
  void EndLease(Executor& executor);
  // Has Sweep look at an executor that may no longer be needed.
  void Retire(const Executor& executor) { retired_.push_back(executor.id); }
  void Sweep();

 private:
  using Index = absl::flat_hash_map<std::string, std::vector<Executor*>>;

  void Withdraw(Executor& executor);

  std::map<std::string, std::unique_ptr<Executor>> by_id_;
  absl::flat_hash_map<StreamId, Executor*> by_stream_;
  Index by_tree_;
  Index by_term_;  // Each under one term of its selector, or "*".
  std::vector<std::string> retired_;
  uint64_t arrivals_ = 0;
};

}  // namespace grove::fleet
