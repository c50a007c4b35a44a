#pragma once

#include <list>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "grove/v1/tree_service.pb.h"
#include "server/fleet/station/effects.h"
#include "server/fleet/station/execution.h"

namespace grove::fleet {

// Compares what one tree ID wants, and what restrains it, with what executors report. It changes
// nothing but itself: all else is an Effect, for its owner to carry out in order. Starts, Updates
// and Halts come from Advance alone; the other methods note what has happened.
class Reconciler {
 public:
  // In a list, since one may end while another is in hand.
  using Executions = std::list<Execution>;

  Reconciler() = default;
  explicit Reconciler(Executions restored) : executions_(std::move(restored)) {}

  const Executions& executions() const { return executions_; }
  bool idle() const { return executions_.empty() && acknowledgements_.empty(); }
  // Whether the tree ID owes no stop and no clean-up, from whichever run or tree.
  bool confirmed() const;
  // Whether an action waits for nothing but a finished tick.
  bool AwaitsTick() const;
  bool HasRunningAction() const;
  // How many count against Limits::actions.
  size_t WantedCount() const;
  const Execution* AwaitedAt(NodeId node) const;
  // Whether the executor has the question or Start of `node`, or should have by now.
  bool WasAsked(NodeId node) const;
  // False if the waiting tick waits in vain.
  bool CanAnswer(const Situation& situation) const;
  Time next_deadline() const;

  bool has_effects() const { return !effects_.empty(); }
  std::vector<Effect> TakeEffects() { return std::exchange(effects_, {}); }

  void Advance(const Situation& situation);

  // From the tree. `wanted` needs its role, leaf, run, kind and time.
  void Want(Execution wanted);
  void Ask(NodeId node, std::string leaf, std::string run_id);
  void Drop(NodeId node, const std::string& reason, Time now, NodeId cause = kNoNode);
  // Drops all that the tree still waits for, and forgets what only that run had to remember.
  void EndRun(const std::string& reason, Time now);
  // The tree is gone, and its node numbers mean nothing.
  void ForgetNodes();
  // Forgets the irreversible executions whose results the tree no longer has waiting.
  void ResultsTaken(absl::FunctionRef<bool(NodeId)> is_waiting);
  void TickBegan();
  void TickFinished() { Clear(ClearanceEvent::kTickFinished); }
  void ReadValueChanged() { Clear(ClearanceEvent::kValueChanged); }
  void NodeWrote() { inputs_changed_ = true; }
  void ClientWrote();

  // From executors and people.
  void OnHello(const Executor& executor, std::span<const Report> reports,
               const Situation& situation);
  void OnReport(const Executor& executor, const Report& report, const Situation& situation);
  void OnLeaseLost(const Executor& executor, Time now);
  // `id` may be empty if only one awaits settling. Returns the ID of the one that it settled.
  absl::StatusOr<std::string> Resolve(const std::string& id, v1::ResolveRequest::Outcome outcome,
                                      PortValues outputs, const Situation& situation);

 private:
  using Iterator = Executions::iterator;

  // The query that the waiting tick has asked.
  struct Question {
    NodeId node = kNoNode;
    std::string leaf;
    std::string run_id;
    std::string id;
    StreamId stream = 0;
  };
  struct Acknowledgement {
    SaveNumber save = 0;
    StreamId stream = 0;
    std::string id;
  };
  struct Gate;

  // In reconciler.cc: what the tree wants, and the changes of phase.
  void Clear(ClearanceEvent event);
  void Enter(Execution& execution, Execution::Phase phase, Time now);
  void Stop(Execution& execution, StopCause cause, std::string reason, Time now);
  // If it is stopping unasked, its executor must hear that this is no longer so.
  static void Insist(Execution& execution);
  // Back to Pending, as a new attempt.
  void Renew(Execution& execution, Time now);
  void End(Iterator execution);
  // Returns the effect, for the caller to say more in.
  effect::Record& Record(v1::Event::Kind kind, const Execution& execution, std::string message);

  // In reconciler_sends.cc.
  void Restrain(const Situation& situation);
  void SendHalts(const Situation& situation);
  void HandOverKeptResults();
  void SendStarts(const Situation& situation);
  void Assign(Execution& execution, const Situation& situation);
  void SendStart(Execution& execution, const Situation& situation);
  void SendUpdates(const Situation& situation);
  void SendQuestion(const Situation& situation);
  void SendAcknowledgements(const Situation& situation);
  bool Fits(NodeId node, const PortValues& inputs, const Situation& situation);
  bool HasRoom(const Executor& executor);

  // In reconciler_reports.cc.
  void OnAnswer(const Executor& executor, const Report& report);
  void OnFirstAnswer(Execution& execution);
  void OnUnlisted(Iterator execution, const Situation& situation);
  void OnEnd(Iterator execution, const Report& report, const std::string& own_reason, Time now);
  void Interrupt(Iterator execution, StopCause cause, const std::string& reason, Time now);
  void NoteProgress(Execution& execution, const Value& progress, const Limits& limits);
  void Conclude(Iterator execution, Outcome outcome, Time now);
  void Acknowledge(const Executor& executor, const std::string& id, SaveNumber save,
                   const Limits& limits);

  Executions executions_;
  std::vector<Effect> effects_;
  std::vector<Acknowledgement> acknowledgements_;
  std::unique_ptr<Question> question_;
  Time overdue_until_ = Time::min();  // What fell due by then has been reported.
  uint32_t first_to_update_ = 0;
  // For a Start that has left and turns out not to have arrived.
  Clearance clearance_of_started_ = Clearance::kAwaitsTick;
  SaveNumber clean_up_save_ = 0;  // That has the end of the last clean-up.
  bool inputs_changed_ = false;
  bool clean_up_ended_ = false;  // Since the last Advance.
};

}  // namespace grove::fleet
