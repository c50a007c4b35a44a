#pragma once

#include <span>
#include <string>
#include <vector>

#include "grove/v1/robot_service.pb.h"
#include "grove/v1/tree_service.pb.h"
#include "server/fleet/execution.h"
#include "server/fleet/holds.h"
#include "server/fleet/ledger.h"

namespace grove::stored {
class Station;
}

namespace grove::fleet {

// Compares what one tree ID wants, and its holds, with what executors report. It alone sends Start,
// Update and Halt, and only from Run: the other methods note what has happened.
class Reconciler {
 public:
  explicit Reconciler(Station& station) : station_(station) {}

  const std::vector<Execution>& executions() const { return executions_; }
  bool idle() const { return executions_.empty() && acknowledgements_.empty(); }
  bool HasUnconfirmedHalt() const;
  // Whether an action waits for nothing but a finished tick.
  bool HasUnreleased() const;
  bool HasRunningAction() const;
  bool HasRoom() const;
  // False if the waiting tick waits in vain.
  bool CanAnswer(NodeId node, const Holds& holds) const;
  // Whether the executor has the question or Start of `node`, or should have by now.
  bool WasAsked(NodeId node) const;
  Time next_deadline() const;

  void Run(const Holds& holds);

  // From the tree.
  void Want(NodeId node, LeafKind kind);
  void WantDetached(NodeId node);
  void Ask(NodeId node) { question_ = {.node = node}; }
  void Drop(NodeId node, const std::string& reason);
  void DropAll(const std::string& reason);
  void TickBegan();
  void TickFinished();
  void ReadValueChanged();
  void NodeWrote() { inputs_changed_ = true; }
  void ClientWrote();

  // From executors and people.
  void OnHello(Executor& executor, std::span<const v1::Report* const> reports);
  void OnReport(Executor& executor, const v1::Report& report);
  void OnLeaseLost(const Executor& executor);
  // Returns the ID of the execution that it settled.
  absl::StatusOr<std::string> Resolve(const v1::ResolveRequest& request);

  void Save(stored::Station& row) const;
  absl::Status Restore(const stored::Station& row);

 private:
  // The query that the waiting tick has asked.
  struct Question {
    NodeId node = kNoNode;
    std::string id;
    StreamId stream = 0;
  };
  struct Acknowledgement {
    Ticket ticket = 0;
    StreamId stream = 0;
    std::string execution_id;
  };

  // In reconciler.cc: sending.
  void ApplyHolds(const Holds& holds);
  void SendHalt(Execution& execution);
  void Advance(Execution& execution, const Holds& holds, bool may_be_stopping);
  void Assign(Execution& execution);
  void SendStart(Execution& execution);
  void SendUpdates();
  void SendQuestion();
  void SendAcknowledgements();
  v1::ExecuteResponse MakeStart(const std::string& id, NodeId node) const;

  // In reconciler_reports.cc: what executors and people say.
  void OnAnswer(const Executor& executor, const v1::Report& report);
  void OnUnlisted(Execution& execution);
  void OnEnd(Execution& execution, const v1::Report& report);
  void Interrupt(Execution& execution);
  void GiveResult(NodeId node, const v1::Report& report);
  void Acknowledge(const Executor& executor, const std::string& execution_id);

  void Enter(Execution& execution, Execution::Phase phase);
  void Attach(Execution& execution, Executor& executor);
  void Stop(Execution& execution, const std::string& reason);
  // Back to kPending, as a new attempt.
  void Renew(Execution& execution);
  void Log(v1::Event::Kind kind, const Execution& execution, std::string message,
           v1::NodeStatus status = v1::NODE_STATUS_UNSPECIFIED);
  void RemoveEnded();

  Station& station_;
  std::vector<Execution> executions_;
  std::vector<Acknowledgement> acknowledgements_;
  Question question_;
  bool inputs_changed_ = false;
};

}  // namespace grove::fleet
