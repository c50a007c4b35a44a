#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "grove/engine/tree.h"
#include "grove/v1/state.pb.h"
#include "server/fleet/blackboard.h"
#include "server/fleet/holds.h"
#include "server/fleet/sources.h"

namespace grove::stored {
class Mission;
}

namespace grove::fleet {

// A loaded tree, and when it ticks. Its methods note what has happened; Station::Settle then calls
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
    bool after_restart = false;  // It is something that had not come back yet.
  };

  // A caller of Tick. `done` gets the run as it stands when the tick ends or is dropped.
  struct TickCall {
    bool exactly_once = false;
    std::function<void(const v1::RunRecord&)> done;
  };

  Mission(Station& station, Definition definition, engine::Tree tree);
  Mission(const Mission&) = delete;
  Mission& operator=(const Mission&) = delete;
  ~Mission() override;

  const Definition& definition() const { return definition_; }
  const engine::Program& program() const { return *definition_.source->program; }
  const engine::Tree& tree() const { return tree_; }
  const Blackboard& blackboard() const { return blackboard_; }
  const std::string& LeafName(NodeId node) const;

  NodeStatus status() const { return status_; }
  std::optional<Time> last_tick() const { return last_tick_; }
  bool server_ticked() const { return period_ != Duration::zero(); }
  bool waiting() const { return tree_.waiting_at() != kNoNode; }
  bool paused() const { return frozen_at_ != kNever; }
  bool tick_timed_out() const { return tick_timed_out_; }
  Time tick_due() const { return last_call_ + definition_.tick_timeout; }
  size_t queued_ticks() const { return calls_.size(); }
  // Whether executors and feeders still have time to come back after a restart.
  bool in_grace() const;
  const Unknown* unknown() const { return unknown_ ? &*unknown_ : nullptr; }
  bool HasArrived(const Unknown& unknown) const;
  Time next_deadline() const;

  // From clients.
  Blackboard::Effect Write(const Writes& writes);
  void BeginRun(const std::string& run_id);
  void HandToServer(Duration period);
  // Requires an active run.
  void Tick(TickCall call);
  // True once, if the last run ended in a tick that no caller of Tick saw.
  bool TakeUnreportedEnd();
  // `state` is HALTED or REPLACED.
  void Halt(v1::RunRecord::State state, const std::string& reason);
  void SetPaused(bool paused);

  // From the reconciler.
  void Finish(NodeId node, engine::Answer answer, int32_t code, std::string message);
  void WriteOutputs(NodeId node, const engine::PortValues& outputs);
  void RestartAnswerTimer();
  // Asks for a tick: Wake only if the server ticks the run, TickSoon even if a controller does.
  void Wake();
  void TickSoon();

  // Acts on the deadlines that have passed.
  void CatchUp();
  // Answers callers, and runs or drops at most one tick. Returns whether it did, in which case the
  // reconciler must run before the next Step. `own_ticks` counts those that no caller asked for.
  bool Step(const Holds& holds, int& own_ticks);

  void Save(stored::Mission& row) const;
  // `grace` is how long executors and feeders have to come back.
  absl::Status Restore(const stored::Mission& row, Duration grace);

 private:
  // What an executor said of a leaf's FAILURE.
  struct LeafError {
    NodeId node = kNoNode;
    int32_t code = 0;
    std::string message;
  };

  // In mission_host.cc: what the engine asks and tells.
  LeafKind Offered(engine::LeafId leaf) override;
  void Begin(NodeId node) override;
  std::optional<engine::Answer> Ask(NodeId node, LeafKind kind, bool can_wait) override;
  void Drop(NodeId node, engine::DropCause cause) override;
  void Wrote(SlotId slot, NodeId node) override;
  void Shown(NodeId node, NodeStatus status) override;
  void WarnOfRivals();

  // In mission_ticks.cc.
  void RunTick(bool exactly_once);
  void ContinueTick();
  void Conclude(const engine::TickResult& result);
  void MeetUnknown(v1::WaitingFor::Kind kind, NodeId node, SlotId slot);
  // Three ways to end a waiting tick: since what it read has changed, since it cannot get its
  // answer, and what both have in common.
  void StartTickOver();
  void GiveUpTick();
  void DropTick();
  void TickEnded();
  void AnswerCallers(size_t count);
  void PollLater();

  void React(const Blackboard::Effect& effect);
  void EndRun(v1::RunRecord::State state, NodeId node, const std::string& message);
  void SetStatus(NodeStatus status);
  void NoteDeadline();
  Time Now() const;
  // Stands still under Pause.
  Time TreeNow() const;

  Station& station_;
  const Definition definition_;
  engine::Tree tree_;
  Blackboard blackboard_{tree_};
  std::optional<Unknown> unknown_;
  std::vector<LeafError> errors_;
  const std::string* halt_reason_ = nullptr;  // During Halt.

  std::vector<TickCall> calls_;  // The first owns the current tick if `tick_has_caller_`.
  Duration period_ = {};
  Duration paused_for_ = {};
  Duration engine_time_ = {};  // Of the current tick.
  std::optional<Time> last_tick_;
  Time last_call_;
  Time tick_at_ = kNever;
  Time answer_by_ = kNever;
  Time starting_over_since_ = kNever;  // With no tick coming to its end.
  Time timer_at_ = kNever;             // On the tree's clock.
  Time frozen_at_ = kNever;
  Time grace_until_;

  NodeStatus status_ = NodeStatus::kIdle;
  bool tick_has_caller_ = false;
  bool answered_ = false;  // The waiting tick can go on.
  bool polled_ = false;    // The current tick has asked a query.
  bool too_many_actions_ = false;
  bool tick_timed_out_ = false;
  bool end_unreported_ = false;
  bool warned_of_rivals_ = false;
};

}  // namespace grove::fleet
