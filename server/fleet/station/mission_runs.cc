// The part of a mission that begins and ends runs.

#include <fmt/format.h>

#include <utility>

#include "server/fleet/base/text.h"
#include "server/fleet/station/mission.h"

namespace grove::fleet {
namespace {

v1::Fault FaultAt(const engine::Program& program, NodeId node, const std::string& message) {
  const engine::NodeInfo info = program.node(node);
  v1::Fault fault;
  fault.set_node(NodeName(program, node));
  fault.set_node_id(node);
  fault.set_file(Cut(info.file));
  fault.set_line(info.line);
  fault.set_message(Cut(message));
  return fault;
}

}  // namespace

void Mission::BeginRun(v1::RunRecord record) {
  if (!record.run_id().empty() && !RunLog::IsUnnamed(record.run_id())) tree_.Forget();
  if (extras_.touched()) extras_.Edit().errors.clear();
  drive_ = drive::ByHand{Now()};
  status_ = NodeStatus::kRunning;
  record.set_revision(definition_.source->revision());
  journal_.BeginRun(std::move(record));
  BeginRecording();
  recorder_->LeaveOutInputs();
}

void Mission::BeginRecording() {
  recorder_ =
      std::make_unique<Recorder>(journal_, tree_, TreeNow(), commons_.context.limits.course_bytes);
  blackboard_.SetObserver(recorder_.get());
}

void Mission::BeginOrder(const Order& order, v1::RunRecord record) {
  if (order.fresh || order.inputs) tree_.Forget();
  if (order.fresh) blackboard_.ForgetNodeValues();
  Write(WritesOf(order.values, order.writer, Now()));
  if (order.inputs) {
    // No port may have what an earlier run left in it.
    for (const engine::MainPort& port : program().main_ports()) {
      blackboard_.ForgetNodeValue(tree_.AddRootSlot(port.name));
    }
    for (const auto& [key, value] : *order.inputs) {
      extras_.Edit().hidden.push_back(
          {key, blackboard_.ClientValue(tree_.AddRootSlot(key), Now())});
    }
    Write(WritesOf(*order.inputs, order.writer, Now()));
  }
  tree_changed_ = true;
  BeginRun(std::move(record));
  HandToServer(order.period);
}

void Mission::RemoveInputs() {
  for (const Hidden& hidden : std::exchange(extras_.Edit().hidden, {})) {
    const SlotId slot = tree_.AddRootSlot(hidden.key);
    const Writer* writer = blackboard_.Latest(slot).provenance->writer.get();
    if (writer != nullptr && writer->feeder) continue;  // A sensor has spoken since.
    blackboard_.Reset(slot);
    if (hidden.value) Write({*hidden.value});
  }
}

void Mission::HandToServer(Duration period) {
  drive_ = drive::ByServer{period};
  Wake();
}

bool Mission::TakeOwedOutcome() {
  if (!std::holds_alternative<drive::OutcomeOwed>(drive_)) return false;
  drive_ = drive::Idle{};
  return true;
}

void Mission::HaltTree(const std::string& reason) {
  if (waiting()) DropTick();
  halt_reason_ = &reason;
  tree_.Halt(TreeNow(), *this);
  halt_reason_ = nullptr;
  if (recorder_) recorder_->Did(Recorder::Operation::kHalt, TreeNow());
  NoteDeadline();
}

void Mission::Halt(v1::RunRecord end, const std::string& reason) {
  HaltTree(reason);
  if (has_run()) {
    if (end.state() == v1::RunRecord::HALTED) end.set_reason(reason);
    EndRun(std::move(end), reason);
  }
  drive_ = drive::Idle{};
  status_ = NodeStatus::kIdle;
}

void Mission::Fault(NodeId node, const std::string& message) {
  if (!has_run()) return;
  HaltTree(message);
  EndFaulted(node, message);
}

void Mission::EndFaulted(NodeId node, const std::string& message) {
  v1::RunRecord end;
  end.set_state(v1::RunRecord::FAULTED);
  *end.add_causes() = *end.mutable_failure() = FaultAt(program(), node, message);
  status_ = NodeStatus::kFailure;
  EndRun(std::move(end), message);
}

void Mission::EndByItself(NodeStatus status) {
  v1::RunRecord end;
  if (status != NodeStatus::kFailure) {
    end.set_state(status == NodeStatus::kSuccess ? v1::RunRecord::SUCCEEDED
                                                 : v1::RunRecord::SKIPPED);
    return EndRun(std::move(end), "");
  }
  const auto describe = [&](NodeId node, const std::string& message) {
    v1::Fault fault = FaultAt(program(), node, message);
    const auto error = std::ranges::find(extras_->errors, node, &LeafError::node);
    if (error != extras_->errors.end() && message.empty()) {
      fault.set_code(error->code);
      fault.set_message(error->message);
    }
    return fault;
  };
  end.set_state(v1::RunRecord::FAILED);
  if (tree_.last_failure() != kNoNode) *end.mutable_failure() = describe(tree_.last_failure(), "");
  for (const engine::Cause& cause : engine::TraceCauses(tree_, extras_->trail)) {
    *end.add_causes() = describe(cause.node, cause.message);
  }
  EndRun(std::move(end), "");
}

void Mission::EndRun(v1::RunRecord end, const std::string& reason) {
  if (const PortValues outputs = engine::Outputs(tree_); !outputs.empty()) {
    KeepInRecord(outputs, *end.mutable_outputs(), end);
  }
  // A halt must not depend on every kind of node passing it down.
  reconciler_.EndRun(reason, Now());
  claims_.LeaveAll();
  drive_ = calls_.empty() && !server_ticked() ? Drive(drive::OutcomeOwed{}) : drive::Idle{};
  tick_at_ = kNever;
  starting_over_since_ = kNever;
  unknown_ = nullptr;
  blackboard_.SetObserver(nullptr);
  recorder_ = nullptr;
  if (extras_.touched()) {
    extras_.Edit().trail = {};
    RemoveInputs();
  }
  journal_.EndRun(std::move(end));
}

}  // namespace grove::fleet
