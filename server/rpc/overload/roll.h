#pragma once

#include <algorithm>
#include <chrono>
#include <string>

#include "absl/container/flat_hash_map.h"

namespace grove::rpc {

using Instant = std::chrono::steady_clock::time_point;
using Span = std::chrono::steady_clock::duration;

// Who has a stream open, or has had one within the last minute.
class Roll {
 public:
  bool Has(const std::string& name, Instant now) const {
    const auto found = entries_.find(Digest(name));
    return found != entries_.end() && found->second.CountsAt(now);
  }

  void Enter(const std::string& name, Instant now) {
    ++entries_[Digest(name)].streams;
    if (now < next_sweep_) return;
    next_sweep_ = now + kMemory;
    absl::erase_if(entries_, [now](const auto& entry) { return !entry.second.CountsAt(now); });
  }

  // Once for each Enter.
  void Leave(const std::string& name, Instant now) {
    Entry& entry = entries_.at(Digest(name));
    --entry.streams;
    entry.left = std::max(entry.left, now);
  }

 private:
  static constexpr Span kMemory = std::chrono::minutes(1);

  struct Entry {
    bool CountsAt(Instant now) const { return streams > 0 || now < left + kMemory; }

    size_t streams = 0;
    Instant left = Instant::min();
  };

  // Two names that share one are merely both let in.
  static size_t Digest(const std::string& name) { return std::hash<std::string>()(name); }

  absl::flat_hash_map<size_t, Entry> entries_;
  Instant next_sweep_;
};

}  // namespace grove::rpc
