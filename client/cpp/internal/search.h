#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "grove/client/clock.h"
#include "grove/client/internal/backoff.h"

namespace grove::client_internal {

// Decides when to probe each of a list's addresses, and which one to use. No I/O or clock.
//
// The probes overlap, so a silent address costs only its head start. An address is probed again
// while its probe hangs, which may be at a lost DNS query or where the server no longer is.
class Search {
 public:
  static constexpr Duration kHeadStart = std::chrono::milliseconds(100);
  // How long a server that says it is not serving waits for a better one.
  static constexpr Duration kWaitForBetter = std::chrono::milliseconds(250);

  // Goes round `count` addresses from `first`, which has `head_start` to itself.
  Search(size_t count, size_t first, Duration head_start, Time now);

  // An address that is due, and counts as probed at `now`.
  std::optional<size_t> NextProbe(Time now);
  void OnFailure(size_t address, Time now);
  void OnAnswer(size_t address, bool serving, Time now);

  // The first to answer that it is serving. One that is not still beats none: it may send halts.
  std::optional<size_t> winner(Time now) const;
  // Whether it has neither answered nor failed.
  bool is_silent(size_t address) const;
  Time next_deadline() const;

 private:
  enum class State { kUntried, kSilent, kFailed, kNotServing, kServing };
  struct Candidate {
    size_t address;
    Time probe_at;
    State state = State::kUntried;
    Backoff backoff = {};
  };

  size_t TurnOf(size_t address) const;
  void HurryNext(Time now);

  std::vector<Candidate> candidates_;  // In their turn.
  Time head_start_ends_;
  Time settle_at_ = Time::max();
};

}  // namespace grove::client_internal
