#pragma once

#include <atomic>
#include <chrono>

#include "server/clock.h"

namespace grove::hosting {

// Until when this server may run the fleets that it owns under one server ID. Thread-safe.
class Lease {
 public:
  explicit Lease(std::chrono::nanoseconds until) : until_(until) {}

  bool HoldsAt(std::chrono::nanoseconds since_boot) const { return since_boot < until_.load(); }
  bool Holds() const { return HoldsAt(server::SinceBoot()); }
  void Set(std::chrono::nanoseconds until) { until_ = until; }

 private:
  std::atomic<std::chrono::nanoseconds> until_;
};

}  // namespace grove::hosting
