#pragma once

#include <string>

#include "server/fleet/executors.h"

namespace grove::fleet {

// One attempt at an action or an instant action.
//
//   kPending -> kAssigned -> kStarted -> kStopping -> kInterrupted
//
// It may end from any phase, and goes back to kPending, to get a new ID, when it is to run again.
struct Execution {
  enum class Phase : uint8_t {
    kPending,      // Wanted, with no executor or ID yet.
    kAssigned,     // Has both, and is known not to have started. It leaves once that is stored.
    kStarted,      // Its Start has left, or may have before a restart.
    kStopping,     // Its halt is unconfirmed.
    kInterrupted,  // Was cut short, and waits for Resolve.
    kEnded,        // About to be removed.
  };

  bool instant() const { return offer.kind == LeafKind::kInstant; }
  bool unsent() const { return phase == Phase::kPending || phase == Phase::kAssigned; }

  Phase phase = Phase::kPending;
  NodeId node = kNoNode;  // kNoNode if the tree does not wait for it.
  std::string id;
  std::string leaf;
  std::string run_id;
  Offer offer;
  Time since;  // When it entered its phase.

  Executor* executor = nullptr;  // Set from kAssigned to kStopping.
  std::string executor_id;       // In kPending, the only one that may take it, if any.
  std::string process;
  uint64_t ticket = 0;  // Of its assignment.

  engine::PortValues inputs;  // As last sent, or to be sent.
  Value progress;
  std::string resumes;  // The ID of the execution that it takes up.
  std::string reason;   // Why it was halted.

  // An instant action of a `catch_on_halt` branch, which is sent though no tick waits for it.
  bool detached = false;
  // `inputs` are as its leaf saw them, and neither a client nor a later tick has had a say since.
  bool inputs_from_tick = false;
  // A finished tick wanted it, and the tree has not been held since.
  bool released = false;
  // A value that that tick read has changed since.
  bool stale = false;
  // It has just waited for one more tick, and does not wait for a second.
  bool rechecked = false;
  bool halt_sent = false;  // On the executor's current stream.
  bool halt_logged = false;
  bool overdue = false;
  // Its executor had a Halt that the store never learned of.
  bool halt_was_forgotten = false;
};

}  // namespace grove::fleet
