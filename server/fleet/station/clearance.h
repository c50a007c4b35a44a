#pragma once

#include <array>
#include <cstdint>

namespace grove::fleet {

// Whether a tick has cleared a long action to start. Its Start may wait for the disk or for a halt,
// and must not then leave on the strength of a guard that has changed. Nor may a fast sensor keep
// it waiting for ever, so a change costs one more tick, and not a second.
enum class Clearance : uint8_t {
  kAwaitsTick,
  kCleared,
  kStale,       // A value that the tick read has changed since.
  kRechecking,  // The one more tick has been asked for.
  kRechecked,
  kRecheckedStale,  // May leave now, but not after another wait.
};

enum class ClearanceEvent : uint8_t {
  kTickBegan,
  kTickFinished,
  kValueChanged,
  kHeld,
  kStartWaited,
};

constexpr Clearance After(Clearance state, ClearanceEvent event) {
  using enum Clearance;
  using Row = std::array<Clearance, 5>;
  // clang-format off
  constexpr std::array kNext = {
      //  kTickBegan   kTickFinished  kValueChanged    kHeld        kStartWaited
      Row{kAwaitsTick, kCleared,      kAwaitsTick,     kAwaitsTick, kAwaitsTick},  // kAwaitsTick
      Row{kCleared,    kCleared,      kStale,          kAwaitsTick, kCleared},     // kCleared
      Row{kRechecking, kCleared,      kStale,          kAwaitsTick, kStale},       // kStale
      Row{kRechecking, kRechecked,    kRechecking,     kAwaitsTick, kRechecking},  // kRechecking
      Row{kRechecked,  kRechecked,    kRecheckedStale, kAwaitsTick, kCleared},     // kRechecked
      Row{kRechecking, kRechecked,    kRecheckedStale, kAwaitsTick, kStale},  // kRecheckedStale
  };
  // clang-format on
  return kNext[static_cast<size_t>(state)][static_cast<size_t>(event)];
}

constexpr bool NeedsTick(Clearance state) {
  return state == Clearance::kAwaitsTick || state == Clearance::kRechecking;
}

}  // namespace grove::fleet
