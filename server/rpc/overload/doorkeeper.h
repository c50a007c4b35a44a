#pragma once

#include <mutex>
#include <string>

#include "server/rpc/overload/roll.h"

namespace grove::rpc {

// Decides when a new connection reaches gRPC, by the host that it comes from. Only a stream's first
// message tells who calls, and to get that far is most of what a refusal costs. It does no I/O and
// reads no clock. Thread-safe.
class Doorkeeper {
 public:
  // No client waits much longer for a connection.
  static constexpr Span kLongestWait = std::chrono::seconds(2);

  struct Verdict {
    Instant at;
    bool enters = true;  // Else it is closed then.
  };

  Verdict Knock(const std::string& host, Instant now);

  void SetFull(bool full);
  // A robot's stream from this host is admitted, has ended, or is refused.
  void Admitted(const std::string& host, Instant now);
  void Left(const std::string& host, Instant now);
  void Refused(const std::string& host, Instant retry_at, Instant now);

 private:
  std::mutex mutex_;
  bool full_ = false;
  Roll admitted_;
  absl::flat_hash_map<std::string, Instant> retry_at_;
  Instant next_sweep_;
  Instant next_stranger_;
  Instant next_early_;
};

// The numeric host in what gRPC gives as a call's peer.
std::string HostOfPeer(const std::string& peer);

}  // namespace grove::rpc
