#pragma once

#include <optional>
#include <string>
#include <variant>

#include "grove/engine/tree.h"
#include "server/fleet/durable/ledger.h"
#include "server/fleet/registry/executor.h"
#include "server/fleet/station/clearance.h"

namespace grove::fleet {

// Who has one attempt, and under what ID.
struct Placement {
  const Executor* executor = nullptr;
  std::string id;
  std::string process;
  uint64_t sequence = 0;  // At least that of the Hello on whose stream the Start leaves.
};

// How a leaf ended.
struct Outcome {
  engine::Answer answer;
  int32_t error_code = 0;
  std::string error_message;
};

// Why an execution is stopping, which decides what its end means.
enum class StopCause : uint8_t {
  kTreeMovedOn,
  kInterruption,   // A hold, a lost lease, or its executor's own doing.
  kForgottenHalt,  // Its executor had a Halt that the store never learned of.
};

//   Pending -> Assigned -> Started -> Stopping -> Interrupted
//                          Started, Stopping, Interrupted -> Finished, if it is irreversible
//
// It may end from any phase, and goes back to Pending, to get a new ID, when it is to run again.
namespace phase {

struct Unsent {
  Clearance clearance = Clearance::kAwaitsTick;
  // As its leaf saw them, until a client or a later tick has had a say.
  std::optional<PortValues> inputs;
};
// Wanted, with no executor or ID yet.
struct Pending : Unsent {
  std::string only_executor;  // Empty if any may take it.
};
// Known not to have started. It may leave once `save` is stored.
struct Assigned : Unsent {
  Placement placement;
  SaveNumber save = 0;
};
// Its Start has left, or may have before a restart.
struct Started {
  Placement placement;
  PortValues inputs;  // As its executor is known to have them.
};
// Its halt is unconfirmed.
struct Stopping {
  Placement placement;
  StopCause cause = StopCause::kTreeMovedOn;
  std::string reason;
  std::optional<StreamId> tried_on;  // The stream that has had the Halt; 0 if there was none.
  // Its executor has been away since, so any Halt that it has had is an earlier, forgotten one.
  bool halt_unsent = false;
  bool unasked = false;  // See v1::HaltAction. It is not stored.
  NodeId displaced_by = kNoNode;
  Time lost_at = kNever;  // When its executor's lease ran out, unless that has come back since.
};
// Was cut short, and waits for Resolve.
struct Interrupted {
  std::string id;
  std::string executor_id;
  std::string reason;
};
// Irreversible, and kept until a tick has taken its result.
struct Finished {
  std::string id;
  std::string executor_id;
  Outcome outcome;
};

}  // namespace phase

// What the tree makes of it.
namespace role {

struct Awaited {
  NodeId node = kNoNode;
  bool answered = false;  // A prompt action that has answered RUNNING, in any attempt.
};
// The tree has moved on. It is then Stopping, or else keeps its node from starting.
struct Abandoned {
  NodeId node = kNoNode;    // kNoNode once its run is over.
  NodeId former = kNoNode;  // Then the same, for events, until the tree is replaced.
};
// An instant action of a `catch_on_halt` branch, which is owed though no tick waits for it.
struct CleanUp {
  PortValues inputs;
  Time owed_since;
};

}  // namespace role

// An action or an instant action, through its attempts.
struct Execution {
  using Phase = std::variant<phase::Pending, phase::Assigned, phase::Started, phase::Stopping,
                             phase::Interrupted, phase::Finished>;
  using Role = std::variant<role::Awaited, role::Abandoned, role::CleanUp>;

  template <typename T>
  bool in() const {
    return std::holds_alternative<T>(phase);
  }
  // A prompt action that has yet to answer.
  bool unanswered() const {
    const auto* awaited = std::get_if<role::Awaited>(&role);
    return offer.kind == LeafKind::kPrompt && (awaited == nullptr || !awaited->answered);
  }
  bool instant() const { return offer.kind == LeafKind::kInstant || unanswered(); }
  bool cleans_up() const { return std::holds_alternative<role::CleanUp>(role); }
  // The one meaning of "not confirmed".
  bool owed() const { return in<phase::Stopping>() || cleans_up(); }

  // Each is null, empty or kNoNode where its phase or role has no such thing.
  const phase::Unsent* unsent() const;
  phase::Unsent* unsent();
  const Placement* placement() const;
  const Executor* executor() const;
  const std::string& id() const;
  const std::string& executor_id() const;
  NodeId awaited_node() const;
  NodeId abandoned_node() const;
  // The Restraint that keeps it from starting.
  uint8_t barred_by() const;
  // When what is owed becomes overdue, or kNever.
  Time due() const;

  Role role;
  Phase phase;
  Time since;  // When it entered its phase.
  Time began;  // When its last Start left, as far as is known.
  std::string leaf;
  std::string run_id;
  Offer offer;
  Value progress;
  std::string resumes;  // The ID of the attempt that it takes up.
};

}  // namespace grove::fleet
