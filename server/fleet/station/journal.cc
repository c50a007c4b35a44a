#include "server/fleet/station/journal.h"

#include "server/fleet/values/convert.h"

namespace grove::fleet {

void Journal::Record(v1::Event::Kind kind, v1::Event&& event) {
  const Context& context = commons_.context;
  event.set_kind(kind);
  *event.mutable_time() = context.Wall(context.now);
  if (event.run_id().empty() && runs_.active()) event.set_run_id(runs_.latest().run_id());
  trail_.AddEvent(event, runs_.active());
}

void Journal::Record(v1::Event::Kind kind, std::string message, const engine::Program& program,
                     NodeId node) {
  v1::Event event;
  event.set_message(std::move(message));
  event.set_node(NodeName(program, node));
  event.set_node_id(node);
  Record(kind, std::move(event));
}

void Journal::Record(const Command& command, std::string_view detail) {
  v1::Event event;
  event.set_method(command.method);
  event.set_actor(command.actor);
  event.set_reason(command.reason);
  std::string message = command.method;
  if (!detail.empty()) message += " (" + Cut(detail) + ")";
  if (!command.actor.empty()) message += " by " + command.actor;
  if (!command.reason.empty()) message += ": " + command.reason;
  event.set_message(std::move(message));
  Record(v1::Event::COMMAND, std::move(event));
}

void Journal::RecordNodeStatus(const engine::Program& program, NodeId node, NodeStatus status) {
  if (!commons_.watchers.FollowsNodes(tree_)) return;
  v1::Event event;
  event.set_kind(v1::Event::NODE_STATUS);
  *event.mutable_time() = commons_.context.Wall(commons_.context.now);
  event.set_tree_id(tree_.id());
  event.set_run_id(runs_.latest().run_id());
  event.set_node(NodeName(program, node));
  event.set_node_id(node);
  event.set_status(ToProto(status));
  commons_.watchers.OnNodeStatus(tree_, std::move(event));
}

std::string Journal::QueueRun(v1::RunRecord record) {
  record.set_state(v1::RunRecord::QUEUED);
  *record.mutable_queue_time() = commons_.context.Wall(commons_.context.now);
  std::string run_id = Keep(runs_.Put(record), true).run_id();
  v1::Event event;
  event.set_run_id(run_id);
  Record(v1::Event::RUN_QUEUED, std::move(event));
  return run_id;
}

void Journal::CancelRun(const std::string& run_id, const std::string& reason,
                        const std::string& actor) {
  v1::RunRecord end;
  end.set_run_id(run_id);
  end.set_state(v1::RunRecord::CANCELLED);
  end.set_reason(reason);
  end.set_ended_by(actor);
  *end.mutable_end_time() = commons_.context.Wall(commons_.context.now);
  RecordEnd(Keep(runs_.Put(end), false));
}

void Journal::BeginRun(v1::RunRecord record) {
  record.set_state(v1::RunRecord::ACTIVE);
  *record.mutable_start_time() = commons_.context.Wall(commons_.context.now);
  const v1::RunRecord& run = runs_.Put(record);
  Keep(run, !run.has_queue_time());
  Record(v1::Event::RUN_STARTED);
}

void Journal::EndRun(v1::RunRecord end) {
  *end.mutable_end_time() = commons_.context.Wall(commons_.context.now);
  RecordEnd(Keep(runs_.End(end), false));
}

const v1::RunRecord& Journal::Keep(const v1::RunRecord& run, bool is_new) {
  const auto& runs = runs_.oldest_first();
  const auto kept = std::find_if(runs.rbegin(), runs.rend(),
                                 [&](const RunLog::Run& each) { return &each.record == &run; });
  trail_.AddRun(kept->number, run, is_new);
  return run;
}

void Journal::RecordEnd(const v1::RunRecord& run) {
  const std::string& detail = run.has_failure() ? run.failure().message() : run.reason();
  v1::Event event;
  event.set_run_id(run.run_id());
  event.set_message(v1::RunRecord::State_Name(run.state()) + (detail.empty() ? "" : ": ") + detail);
  if (run.has_failure()) {
    event.set_node(run.failure().node());
    event.set_node_id(run.failure().node_id());
  }
  Record(v1::Event::RUN_ENDED, std::move(event));
}

void Journal::Clear() {
  runs_.Clear();
  trail_.Clear();
}

}  // namespace grove::fleet
