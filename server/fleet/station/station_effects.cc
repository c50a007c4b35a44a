// The part of a station that answers its reconciler, and carries out what that asks.

#include <algorithm>

#include "server/fleet/base/text.h"
#include "server/fleet/station/station.h"
#include "server/fleet/values/convert.h"

namespace grove::fleet {

Match Station::Serving(const std::string& leaf, LeafKind kind, const std::string& only) const {
  return commons_.executors.Best(*this, leaf, kind, only);
}

const Executor* Station::Named(const std::string& executor_id) const {
  const Executor* executor = commons_.executors.Find(executor_id);
  return executor != nullptr && executor->principal->Covers(id()) ? executor : nullptr;
}

bool Station::IsOpen(StreamId stream) const {
  return commons_.executors.OnStream(stream) != nullptr;
}

PortValues Station::Inputs(NodeId node) const { return mission_->tree().Inputs(node); }
std::string Station::WhyHeld() const { return ExplainObstacles(*this, kHaltsActions); }
std::string Station::NewId() const { return commons_.context.NewId(); }

bool Station::Flush() {
  bool mission_changed = false;
  bool stored = journal_.runs().TakeChanged();
  stored |= claims_.TakeChanged();
  if (reconciler_.has_effects()) {
    bool shown = false;
    for (Effect& asked : reconciler_.TakeEffects()) {
      stored |= std::holds_alternative<effect::Store>(asked);
      shown |= std::holds_alternative<effect::Show>(asked);
      mission_changed |= CarryOut(asked);
    }
    if (stored) TrackExecutors();
    if (shown && !stored) commons_.watchers.OnChange(*this);
  }
  if (mission_ != nullptr) stored |= mission_->TakeChanged();
  if (stored) Mark();
  return mission_changed;
}

bool Station::CarryOut(Effect& asked) {
  Executors& executors = commons_.executors;
  v1::ExecuteResponse message;
  if (const auto* halt = std::get_if<effect::SendHalt>(&asked)) {
    message.mutable_halt()->set_execution_id(halt->id);
    message.mutable_halt()->set_tree_id(id());
    message.mutable_halt()->set_reason(halt->reason);
    message.mutable_halt()->set_unasked(halt->unasked);
    executors.Send(*halt->executor, message);
  } else if (const auto* start = std::get_if<effect::SendStart>(&asked)) {
    SendStart(*start);
  } else if (const auto* update = std::get_if<effect::SendUpdate>(&asked)) {
    message.mutable_update()->set_execution_id(update->id);
    ToProto(update->inputs, *message.mutable_update()->mutable_inputs());
    executors.SendPaced(*update->executor, message, PacedBytes(update->inputs));
  } else if (const auto* acknowledgement = std::get_if<effect::SendAcknowledgement>(&asked)) {
    message.mutable_acknowledgement()->set_execution_id(acknowledgement->id);
    executors.Send(*executors.OnStream(acknowledgement->stream), message);
  } else if (const auto* queue = std::get_if<effect::QueueForRoom>(&asked)) {
    executors.QueueForRoom(*queue->executor, id());
  } else if (auto* record = std::get_if<effect::Record>(&asked)) {
    Record(*record);
  } else if (const auto* confirmation = std::get_if<effect::CountConfirmation>(&asked)) {
    commons_.context.stats.halt_confirmation.Add(confirmation->took);
  } else if (mission_ == nullptr || !mission_->has_run()) {
    return false;  // The rest are for the run, which an earlier one may have ended.
  } else if (auto* result = std::get_if<effect::GiveResult>(&asked)) {
    mission_->Finish(result->node, std::move(result->outcome));
    return true;
  } else if (const auto* running = std::get_if<effect::KeepRunning>(&asked)) {
    mission_->KeepRunning(running->node);
    return true;
  } else if (const auto* outputs = std::get_if<effect::WriteOutputs>(&asked)) {
    mission_->WriteOutputs(outputs->node, outputs->outputs);
    return true;
  } else if (const auto* fault = std::get_if<effect::FaultRun>(&asked)) {
    mission_->Fault(fault->node, fault->message);
    return true;
  } else if (std::holds_alternative<effect::TickAgain>(asked)) {
    mission_->TickAgain();
    return true;
  } else if (std::holds_alternative<effect::Wake>(asked) && !mission_->waiting()) {
    mission_->Wake();
  }
  return false;
}

void Station::Record(effect::Record& record) {
  v1::Event event;
  event.set_run_id(std::move(record.run_id));
  event.set_execution_id(std::move(record.id));
  event.set_node(record.node == kNoNode ? record.leaf : NodeName(mission_->program(), record.node));
  event.set_leaf(std::move(record.leaf));
  event.set_code(record.code);
  if (record.kind == v1::Event::ACTION_FINISHED) *event.mutable_duration() = ToProto(record.took);
  if (record.node != kNoNode) event.set_node_id(record.node);
  if (record.cause != kNoNode) event.set_cause_node_id(record.cause);
  if (record.kind == v1::Event::ACTION_FINISHED || record.kind == v1::Event::HALT_SENT) {
    if (const v1::RunRecord* run = runs().Find(event.run_id())) event.set_revision(run->revision());
  }
  if (record.node != kNoNode && record.kind == v1::Event::HALT_SENT) {
    mission_->MarkHalted(record.node, record.message, record.cause);
  } else if (record.kind == v1::Event::ACTION_STARTED ||
             record.kind == v1::Event::ACTION_FINISHED) {
    if (record.node != kNoNode) mission_->UnmarkHalted(record.node);
  }
  event.set_status(record.status);
  event.set_message(std::move(record.message));
  journal_.Record(record.kind, std::move(event));
}

void Station::SendStart(const effect::SendStart& asked) {
  v1::ExecuteResponse message;
  v1::StartAction& start = *message.mutable_start();
  start.set_execution_id(asked.id);
  start.set_tree_id(id());
  start.set_run_id(asked.run_id);
  start.set_leaf(asked.leaf);
  start.set_kind(ToProto(asked.kind));
  ToProto(asked.inputs, *start.mutable_inputs());
  start.set_resumes_execution_id(asked.resumes);
  if (asked.progress.kind() == Value::Kind::kObject) {
    ToProto(asked.progress.fields(), *start.mutable_resumes_progress());
  }
  if (asked.node != kNoNode) {
    start.set_node_id(asked.node);
    start.set_node_name(Cut(mission_->program().node(asked.node).name));
    if (asked.kind != LeafKind::kQuery && asked.node == mission_->tree().waiting_at())
      mission_->NoteStart(asked.kind);
  }
  commons_.executors.SendPaced(*asked.executor, message, PacedBytes(asked.inputs, asked.progress));
}

void Station::TrackExecutors() {
  absl::InlinedVector<const Executor*, 2> busy;
  for (const Execution& execution : reconciler_.executions()) {
    const Executor* executor = execution.executor();
    if (executor != nullptr && std::ranges::count(busy, executor) == 0) busy.push_back(executor);
  }
  for (const Executor* executor : busy) {
    if (std::ranges::count(executors_, executor) == 0)
      commons_.executors.SetBusy(*executor, *this, true);
  }
  for (const Executor* executor : executors_) {
    if (std::ranges::count(busy, executor) == 0)
      commons_.executors.SetBusy(*executor, *this, false);
  }
  executors_ = std::move(busy);

  for (const std::string& cleaner : extras_->cleaners) {
    commons_.owing[cleaner].erase(this);
    if (commons_.owing[cleaner].empty()) commons_.owing.erase(cleaner);
  }
  if (extras_.touched()) extras_.Edit().cleaners.clear();
  for (const Execution& execution : reconciler_.executions()) {
    if (!execution.cleans_up() || !execution.in<phase::Pending>()) continue;
    commons_.owing[extras_.Edit().cleaners.emplace_back(execution.executor_id())].insert(this);
  }
}

}  // namespace grove::fleet
