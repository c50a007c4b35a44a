#pragma once

#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "server/fleet/base/context.h"
#include "server/fleet/registry/executor.h"
#include "server/fleet/registry/selector_index.h"

namespace grove::fleet {

// The executors: who serves a leaf, their leases, and what goes down their streams.
//
// Starts and Updates are paced. A stream takes Limits::paced_bytes of them, and no more until it
// has drained; meanwhile trees queue for room, and make their messages when their turn comes. So
// Updates merge by themselves, and Halts and heartbeats find little ahead of them.
class Executors {
 public:
  // `on_lease_end` must call EndLease.
  Executors(Context& context, std::function<void(const Executor&)> on_lease_end);
  ~Executors();

  size_t size() const { return by_id_.size(); }
  const Executor* Find(const std::string& id) const;
  const Executor* OnStream(StreamId stream) const;
  // The one with the next ID, or null.
  const Executor* After(const std::string& id) const;
  // `kind` may be kUnbound for any, and `only` empty for any executor.
  Match Best(const Labelled& tree, const std::string& leaf, LeafKind kind,
             const std::string& only = {}) const;
  // An idle executor of the token that has most, if that has more than `token` would. Or null.
  const Executor* Surplus(const std::string& token) const;

  // Stands in for a stored execution's executor until its Hello, with one lease from now.
  const Executor& Expect(const std::string& id, const std::string& process, uint64_t sequence,
                         const std::string& token, Duration lease);
  // Takes a Hello. Until Welcome, the stream has no room and what is sent to it is kept back.
  const Executor& Connect(const v1::Hello& hello, const Caller& caller, Service service);
  // Sends the Welcome, with the Halts that were kept back inside it, and then what was kept back.
  void Welcome(const Executor& executor);
  void Heartbeat(const Executor& executor, const v1::Heartbeat& heartbeat);
  void Disconnect(const Executor& executor);
  void EndLease(const Executor& executor);

  // Each requires that it is connected.
  void Send(const Executor& executor, const v1::ExecuteResponse& message);
  void SendPaced(const Executor& executor, const v1::ExecuteResponse& message, size_t bytes);
  void QueueForRoom(const Executor& executor, const std::string& tree_id);
  void OnDrained(const Executor& executor);
  // The tree whose turn it is, while there is room.
  std::optional<std::string> NextInQueue(const Executor& executor);

  void SetBusy(const Executor& executor, Labelled& tree, bool busy);
  // Forgets those that are lost and idle.
  void Sweep();

 private:
  class Entry;

  Entry& EntryOf(const Executor& executor);
  Entry& FindOrAdd(const std::string& id, std::shared_ptr<const Principal> principal);
  void Withdraw(Entry& entry);
  void Disown(Entry& entry);

  Context& context_;
  const std::function<void(const Executor&)> on_lease_end_;
  std::map<std::string, std::unique_ptr<Entry>> by_id_;
  absl::flat_hash_map<StreamId, Entry*> by_stream_;
  absl::flat_hash_map<std::string, std::vector<const Executor*>> by_tree_;
  SelectorIndex<const Executor> by_selector_;
  std::map<std::string, std::map<uint64_t, const Executor*>> by_token_;  // Then by seniority.
  std::vector<std::string> retired_;
  uint64_t arrivals_ = 0;
};

}  // namespace grove::fleet
