#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "grove/engine/orders.h"
#include "grove/engine/seldom.h"
#include "server/fleet/station/claims.h"
#include "server/fleet/station/journal.h"
#include "server/fleet/station/mission_states.h"
#include "server/fleet/station/order.h"
#include "server/fleet/station/reconciler.h"
#include "server/fleet/station/recorder.h"
#include "server/fleet/values/blackboard.h"

namespace grove::fleet {

// A loaded tree, and when it ticks. Its methods note what has happened; its station then calls
// CatchUp and Step, which alone run ticks.
class Mission final : private engine::Host {
 public:
  // What ended the last tick with no status.
  struct Unknown {
    v1::WaitingFor::Kind kind = v1::WaitingFor::KIND_UNSPECIFIED;
    NodeId node = kNoNode;
    SlotId slot = kNoSlot;
    std::string key;
    Time since;
    bool after_restart = false;               // It is something that had not come back yet.
    std::unique_ptr<Unknown> before_restart;  // In the grace after one, to keep its age.
  };

  // An action that was halted, and has not started since.
  struct HaltMark {
    NodeId node = kNoNode;
    NodeId cause = kNoNode;
    Time time;
    std::string reason;
  };

  // A caller of Tick. `done` gets the run as it stands when the tick ends or is dropped.
  struct TickCall {
    bool exactly_once = false;
    std::function<void(const v1::RunRecord&)> done;
  };

  Mission(Commons& commons, Journal& journal, Reconciler& reconciler, Claims& claims,
          Definition definition);
  Mission(const Mission&) = delete;
  Mission& operator=(const Mission&) = delete;
  ~Mission() override;

  const Definition& definition() const { return definition_; }
  const engine::Program& program() const { return *definition_.source->program; }
  const engine::Tree& tree() const { return tree_; }
  const Blackboard& blackboard() const { return blackboard_; }
  const Drive& drive() const { return drive_; }

  NodeStatus status() const { return status_; }
  std::optional<Time> last_tick() const { return last_tick_; }
  bool has_run() const { return drive_.index() >= Drive(drive::ByHand{}).index(); }
  bool server_ticked() const { return std::holds_alternative<drive::ByServer>(drive_); }
  bool waiting() const { return !std::holds_alternative<tick::None>(tick_); }
  size_t queued_ticks() const { return calls_.size(); }
  // Whether executors and feeders still have time to come back after a restart.
  bool in_grace() const { return Now() < grace_until_; }
  const Unknown* unknown() const { return unknown_.get(); }
  bool HasArrived(const Unknown& unknown) const;
  Time next_deadline() const;
  const engine::Debugging& debugging() const;
  // Whether it has stopped at a breakpoint or after a step, and since when.
  bool stopped() const { return stopped_since() != kNever; }
  Time stopped_since() const { return debug_ != nullptr ? debug_->stopped_since : kNever; }
  // Oldest first.
  const std::vector<HaltMark>& halted() const { return extras_->halted; }

  // From clients.
  Blackboard::Effect Write(const Writes& writes);
  // See Blackboard::Renew.
  void Renew(const Blackboard::Renewal& renewal, Time written, Time expires);
  // Each requires that there is no run. The first is then ticked by hand, the second by the server.
  void BeginRun(v1::RunRecord record);
  void BeginOrder(const Order& order, v1::RunRecord record);
  // These two require a run.
  void HandToServer(Duration period);
  void Tick(TickCall call);
  // True once, if the last run ended in a tick that no caller of Tick saw.
  bool TakeOwedOutcome();
  void OweOutcome() { drive_ = drive::OutcomeOwed{}; }
  // `end` is HALTED or REPLACED, with what else the run's record is to say.
  void Halt(v1::RunRecord end, const std::string& reason);
  void SetPaused(bool paused);
  void SetHeld(bool held);
  // `nodes` are sorted.
  void SetBreakpoints(std::vector<NodeId> nodes);
  void Continue(bool step);
  void InheritDebugging(const Mission& old);

  // From the reconciler.
  void Finish(NodeId node, Outcome outcome);
  void KeepRunning(NodeId node);
  void WriteOutputs(NodeId node, const PortValues& outputs);
  void Fault(NodeId node, const std::string& message);
  void MarkHalted(NodeId node, const std::string& reason, NodeId cause);
  void UnmarkHalted(NodeId node);
  // The Start of the leaf at which the tick waits has left.
  void NoteStart(LeafKind kind);
  // Asks for a tick: Wake only if the server ticks the run, TickSoon even if a controller does.
  void Wake();
  void TickSoon() { tick_at_ = Now(); }
  // Like TickSoon, and drops a tick that waits.
  void TickAgain();

  // Acts on the deadlines that have passed.
  void CatchUp();
  // Answers callers, and runs or drops at most one tick. Returns whether it did, in which case the
  // reconciler must advance before the next Step. `own_ticks` counts those that no caller asked
  // for.
  bool Step(const Situation& situation, int& own_ticks);
  // Whether what is stored of it has changed since the last call.
  bool TakeChanged();

  void Save(RowWriter& values, stored::Mission& row) const;
  // `grace` is how long executors and feeders have to come back. On an error it has kept the root's
  // values and nothing of the run.
  absl::Status Restore(const stored::Mission& row, RowReader& values, Duration grace);

 private:
  // What an executor said of a leaf's FAILURE.
  struct LeafError {
    NodeId node = kNoNode;
    int32_t code = 0;
    std::string message;
  };
  // The key of one of the run's inputs, and any value of a client that comes back at its end.
  struct Hidden {
    std::string key;
    std::optional<fleet::Write> value;
  };
  struct Extras {
    std::vector<LeafError> errors;
    engine::Trail trail;
    std::vector<Hidden> hidden;
    std::vector<HaltMark> halted;
  };
  struct DebugNotes {
    Time stopped_since = kNever;
    engine::Debugging taken;  // As of the last TakeChanged.
  };
  // All that is stored of it beside the tree and its values, in a form that is cheap to compare.
  struct Summary {
    bool operator==(const Summary&) const = default;

    Duration period = {};
    Duration paused_for = {};
    Time frozen_at;
    Time unknown_since;
    uint32_t steps = 0;
    NodeId unknown_node = kNoNode;
    SlotId unknown_slot = kNoSlot;
    uint8_t unknown_kind = 0;
    uint8_t drive = 0;
    NodeStatus status = NodeStatus::kIdle;
  };

  // In mission_host.cc: what the engine asks and tells.
  LeafKind Offered(engine::LeafId leaf) override;
  LeafKind OfferedWhileHalting(NodeId node, engine::LeafId leaf) override;
  void Begin(NodeId node) override;
  std::optional<engine::Answer> Ask(NodeId node, LeafKind kind, bool can_wait) override;
  void Drop(NodeId node, engine::DropCause cause) override;
  absl::StatusOr<bool> Reserve(NodeId node, std::string_view resource, bool keep) override;
  void Leave(NodeId node, bool completed) override;
  void Wrote(SlotId slot, NodeId node) override;
  void Shown(NodeId node, NodeStatus status) override;
  LeafKind KindOffered(engine::LeafId leaf) const;
  LeafKind KindOfCleanUp(NodeId node, engine::LeafId leaf);
  void Want(NodeId node, LeafKind kind);
  void OweCleanUp(NodeId node);
  Match CleanerOf(const std::string& leaf) const;
  void WarnOfRivals();
  const std::string& LeafName(NodeId node) const;
  bool HasRoomForAction() const;

  // In mission_ticks.cc.
  void RunTick(bool exactly_once);
  void NoteAnswer(NodeId node);
  void ContinueTick();
  void Conclude(Recorder::Operation operation, const engine::TickResult& result, Duration began);
  void MeetUnknown(v1::WaitingFor::Kind kind, NodeId node, SlotId slot);
  // Three ways to end a waiting tick: since what it read has changed, since it cannot get its
  // answer, and what both have in common.
  void StartTickOver();
  void GiveUpTick();
  void DropTick();
  void TickEnded();
  void AnswerCallers(size_t count);
  void PollLater();
  void CheckNodeBytes(NodeId node);

  // In mission_runs.cc.
  void HaltTree(const std::string& reason);
  void EndFaulted(NodeId node, const std::string& message);
  void EndByItself(NodeStatus status);
  void EndRun(v1::RunRecord end, const std::string& reason);
  void RemoveInputs();

  // In mission_debugging.cc.
  void Debug(engine::Debugging debugging);
  void SaveDebugging(stored::Debugger& row) const;
  void RestoreDebugging(const stored::Debugger& row);

  // In mission_rows.cc.
  void SaveRun(RowWriter& values, stored::Mission& row) const;
  void RestoreInputs(const stored::Mission& row, RowReader& values);
  void RestoreTrail(const stored::Mission& row);

  void React(const Blackboard::Effect& effect);
  void StopClock(bool stopped);
  void BeginRecording();
  void NoteDeadline();
  Summary Summarize() const;
  bool frozen() const { return frozen_at_ != kNever; }
  Time Now() const { return commons_.context.now; }
  // Stands still under Pause, at a breakpoint and, if the definition says so, any hold.
  Time TreeNow() const { return std::min(Now(), frozen_at_) - paused_for_; }

  Commons& commons_;
  Journal& journal_;
  Reconciler& reconciler_;
  Claims& claims_;
  const Definition definition_;
  engine::Tree tree_;
  Blackboard blackboard_{tree_};

  std::unique_ptr<Recorder> recorder_;  // During a run.

  Drive drive_;
  TickState tick_;
  std::vector<TickCall> calls_;
  size_t calls_served_ = 0;  // 1 if the first of them owns the current or the last tick.
  std::unique_ptr<Unknown> unknown_;
  Seldom<Extras> extras_;
  std::unique_ptr<DebugNotes> debug_;         // Null until it is debugged.
  const std::string* halt_reason_ = nullptr;  // During HaltTree.

  Duration paused_for_ = {};
  Time frozen_at_ = kNever;
  std::optional<Time> last_tick_;
  Time tick_at_ = kNever;
  Time starting_over_since_ = kNever;  // With no tick coming to its end.
  Time timer_at_ = kNever;             // On the tree's clock.
  Time grace_until_;

  Summary summary_;  // As of the last TakeChanged.
  NodeId last_writer_ = kNoNode;
  NodeStatus status_ = NodeStatus::kIdle;
  bool paused_ = false;
  bool tree_changed_ = true;  // Or its values, since the last TakeChanged.
  bool warned_of_rivals_ = false;
};

}  // namespace grove::fleet
