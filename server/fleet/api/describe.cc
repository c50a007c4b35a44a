#include "server/fleet/api/describe.h"

#include <tuple>

#include "server/fleet/base/text.h"
#include "server/fleet/values/convert.h"

namespace grove::fleet::api {
namespace {

constexpr size_t kTextBytes = 256;

v1::Execution::State StateOf(const Execution& execution) {
  if (execution.unsent() != nullptr) return v1::Execution::PENDING;
  if (execution.in<phase::Started>()) return v1::Execution::STARTED;
  return execution.in<phase::Stopping>() ? v1::Execution::STOPPING : v1::Execution::INTERRUPTED;
}

void DescribeBreakpoint(const engine::Program& program, NodeId node,
                        v1::Debugging::Breakpoint& out) {
  out.set_node(NodeName(program, node));
  out.set_node_id(node);
  out.set_file(Cut(program.node(node).file, kTextBytes));
  out.set_line(program.node(node).line);
}

void DescribeNode(const engine::Program& program, const engine::Tree* tree, NodeId id,
                  v1::Node& out) {
  constexpr size_t kAttributes = 128;
  const engine::NodeInfo info = program.node(id);
  out.set_id(id);
  if (info.parent != kNoNode) out.set_parent(info.parent);
  out.set_type(Cut(info.type, kTextBytes));
  out.set_name(Cut(info.name, kTextBytes));
  if (info.subtree != kNoNode) out.set_subtree_node_id(info.subtree);
  if (tree != nullptr) out.set_status(ToProto(tree->shown(id)));
  out.set_file(Cut(info.file, kTextBytes));
  out.set_line(info.line);
  for (const auto& [name, value] :
       info.attributes.first(std::min(info.attributes.size(), kAttributes))) {
    (*out.mutable_attributes())[Cut(name, kTextBytes)] = Cut(value, kTextBytes);
  }
  for (const engine::Binding& binding : program.BindingsOf(id, kAttributes)) {
    v1::Node::Binding& entry = *out.add_bindings();
    entry.set_port(Cut(binding.attribute, kTextBytes));
    entry.set_key(std::string(binding.key));
    if (binding.scope != kNoNode) entry.set_subtree_node_id(binding.scope);
  }
  if (info.leaf == engine::kNoLeaf) return;
  out.set_custom(true);
  if (tree != nullptr) out.set_kind(ToProto(tree->leaf_kind(info.leaf)));
  out.set_declared(ToProto(program.leaves()[info.leaf].declared));
  const bool may_be_fed = out.kind() == v1::LEAF_KIND_UNSPECIFIED && out.declared() != v1::ACTION;
  if (may_be_fed || out.kind() == v1::CONDITION) out.add_bindings()->set_key(out.type());
}

}  // namespace

void ListNodes(const engine::Program& program, const engine::Tree* tree, NodeId first,
               google::protobuf::RepeatedPtrField<v1::Node>& out) {
  constexpr int kNodes = 2000;
  constexpr size_t kBytes = size_t{1} << 20;
  size_t bytes = 0;
  for (NodeId id = first; id < program.node_count() && out.size() < kNodes && bytes < kBytes;
       ++id) {
    v1::Node& node = *out.Add();
    DescribeNode(program, tree, id, node);
    bytes += node.ByteSizeLong();
  }
}

void DescribeDebugging(const Station& station, v1::Debugging& out) {
  const Mission& mission = *station.mission();
  const engine::Debugging& debugging = mission.debugging();
  out.set_tree_id(station.id());
  out.set_state(ToProto(debugging.mode));
  for (const NodeId node : debugging.breakpoints) {
    DescribeBreakpoint(mission.program(), node, *out.add_breakpoints());
  }
  if (!mission.stopped()) return;
  out.set_stop_number(debugging.stops);
  if (debugging.place == kNoNode) return;
  DescribeBreakpoint(mission.program(), debugging.place, *out.mutable_stopped_before());
}

void ListHaltedNodes(const Station& station, v1::Tree& out) {
  for (const Mission::HaltMark& mark : station.mission()->halted()) {
    v1::HaltedNode& entry = *out.add_halted_nodes();
    entry.set_node(NodeName(station.mission()->program(), mark.node));
    entry.set_node_id(mark.node);
    entry.set_reason(mark.reason);
    if (mark.cause != kNoNode) entry.set_cause_node_id(mark.cause);
    *entry.mutable_time() = station.commons().context.Wall(mark.time);
  }
}

void ListExecutions(const Station& station,
                    google::protobuf::RepeatedPtrField<v1::Execution>& out) {
  size_t room = size_t{2} << 20;  // For progress, so that any client can receive the reply.
  for (const Execution& execution : station.reconciler().executions()) {
    if (execution.in<phase::Finished>()) continue;
    v1::Execution& entry = *out.Add();
    entry.set_execution_id(execution.id());
    entry.set_leaf(execution.leaf);
    if (execution.awaited_node() != kNoNode) entry.set_node_id(execution.awaited_node());
    entry.set_executor(execution.executor_id());
    entry.set_state(StateOf(execution));
    if (execution.progress.kind() == Value::Kind::kObject &&
        execution.progress.byte_size() <= room) {
      room -= execution.progress.byte_size();
      ToProto(execution.progress.fields(), *entry.mutable_progress());
    }
  }
}

void Summarize(const Station& station, v1::Tree& out) {
  out.set_tree_id(station.id());
  for (const std::string& label : station.labels()) {
    const size_t equals = label.find('=');
    (*out.mutable_labels())[label.substr(0, equals)] = label.substr(equals + 1);
  }
  out.set_state(station.state());
  ListObstacles(station, *out.mutable_waiting_for());
  ListExecutions(station, *out.mutable_running());
  for (const Claims::Claim& claim : station.claims().all()) {
    using enum Claims::Claim::State;
    if (claim.state != kWaiting && claim.state != kLeaving) out.add_resources(claim.resource);
  }
  if (station.mission() == nullptr) {
    out.set_status(v1::IDLE);
    return out.set_unloaded(true);
  }
  const Mission& mission = *station.mission();
  const v1::RunRecord& run = station.runs().latest();
  out.set_status(ToProto(mission.status()));
  out.set_run_id(run.run_id());
  out.set_revision(mission.definition().source->revision());
  if (const Replacement* next = station.replacement())
    out.set_pending_revision(next->definition.source->revision());
  for (const Order& order : station.queue()) out.add_queued_run_ids(order.run_id);
  out.set_server_ticked(mission.server_ticked());
  if (run.state() == v1::RunRecord::FAULTED && mission.status() == NodeStatus::kFailure) {
    *out.mutable_fault() = run.failure();
  }
  if (const std::optional<Time> last_tick = mission.last_tick()) {
    *out.mutable_last_tick_time() = station.commons().context.Wall(*last_tick);
  }
  if (!mission.definition().source->flaw.empty()) return;
  if (mission.debugging().can_stop()) DescribeDebugging(station, *out.mutable_debugging());
  out.set_main_tree(Cut(mission.program().main_tree()));
  out.set_node_count(mission.program().node_count());
}

void DescribeInFull(const Station& station, NodeId first_node, v1::Tree& out) {
  Summarize(station, out);
  if (out.node_count() > 0) {
    const Mission& mission = *station.mission();
    ListNodes(mission.program(), &mission.tree(), first_node, *out.mutable_nodes());
    ListHaltedNodes(station, out);
  }
  for (const std::string& serialized : station.journal().trail().Recent()) {
    v1::Event& event = *out.add_events();
    std::ignore = event.ParseFromString(serialized);
    event.set_tree_id(station.id());
    if (event.kind() == v1::Event::COMMAND) out.mutable_events()->RemoveLast();
  }
}

}  // namespace grove::fleet::api
