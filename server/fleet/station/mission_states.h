#pragma once

#include <variant>

#include "server/fleet/base/types.h"

// The two state machines of a mission.
namespace grove::fleet {

// Whether there is a run, and who moves it on.
//
//   Idle, OutcomeOwed -> ByHand <-> TimedOut
//                        ByHand, TimedOut -> ByServer
//   any run -> Idle; ByHand, TimedOut -> OutcomeOwed
namespace drive {

struct Idle {};
// A run that was ticked by hand has ended in a tick that no caller saw. The next Tick hears of it.
struct OutcomeOwed {};
struct ByHand {
  Time last_call;
};
// No Tick came within `tick_timeout`.
struct TimedOut {
  Time since;
};
struct ByServer {
  Duration period;
};

}  // namespace drive

using Drive =
    std::variant<drive::Idle, drive::OutcomeOwed, drive::ByHand, drive::TimedOut, drive::ByServer>;

// Where the current tick stands.
//
//   None -> Running -> None
//           Running -> Waiting -> Answered -> Running
//                      Waiting, Answered -> None, when it is dropped
namespace tick {

struct SoFar {
  Duration engine_time = {};
  bool polled = false;  // It has asked a query.
};
struct None {};
// In the engine. No one else ever sees this.
struct Running : SoFar {};
struct Waiting : SoFar {
  Time answer_by;
};
struct Answered : SoFar {};

}  // namespace tick

using TickState = std::variant<tick::None, tick::Running, tick::Waiting, tick::Answered>;

}  // namespace grove::fleet
