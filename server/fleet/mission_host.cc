// The half of a mission that the engine calls during a tick.

#include <fmt/core.h>

#include "server/fleet/convert.h"
#include "server/fleet/fleet.h"
#include "server/fleet/mission.h"

namespace grove::fleet {
namespace {

std::string ExplainDrop(const engine::Tree& tree, NodeId dropped, engine::DropCause cause) {
  if (cause.node == kNoNode) return "the tree moved on";
  const engine::Program& program = tree.program();
  const std::string name = NodeName(program, cause.node);
  if (cause.kind == engine::DropCause::Kind::kTimeout) return name + " expired";
  if (cause.kind == engine::DropCause::Kind::kFault) return name + " faulted";
  NodeId ancestor = dropped;
  while (ancestor != kNoNode && ancestor != cause.node) ancestor = program.node(ancestor).parent;
  if (ancestor != kNoNode) {
    for (const auto& [attribute, script] : program.node(ancestor).attributes) {
      if (attribute == "_while")
        return fmt::format("_while={} of {} is false", Quote(script), name);
    }
  }
  if (tree.shown(cause.node) == NodeStatus::kFailure) return name + " failed";
  return name + (tree.shown(cause.node) == NodeStatus::kSuccess ? " succeeded" : " took over");
}

}  // namespace

LeafKind Mission::Offered(engine::LeafId leaf) {
  const Offer* offer = station_.fleet()
                           .executors
                           .Best(station_.id(), definition_.labels, program().leaves()[leaf].name,
                                 tree_.leaf_kind(leaf))
                           .offer;
  if (offer == nullptr) return LeafKind::kUnbound;
  if (offer->kind != LeafKind::kQuery && !station_.reconciler().HasRoom()) {
    too_many_actions_ = true;
    return LeafKind::kUnbound;
  }
  return offer->kind;
}

void Mission::Begin(NodeId node) {
  station_.reconciler().Want(node, LeafKind::kAction);
  if (!warned_of_rivals_) WarnOfRivals();
}

void Mission::WarnOfRivals() {
  const auto is_long = [&](NodeId node) {
    return tree_.leaf_kind(program().node(node).leaf) == LeafKind::kAction;
  };
  for (const auto& rivals : program().reactive_rivals()) {
    if (!is_long(rivals.first) || !is_long(rivals.second)) continue;
    warned_of_rivals_ = true;
    v1::Event event;
    event.set_message(fmt::format(
        "{0} is a long action ahead of {1} in a reactive node, so each tick starts it again and "
        "halts {1}; offer {0} as a query or an instant action",
        NodeName(program(), rivals.first), NodeName(program(), rivals.second)));
    return station_.Record(v1::Event::WARNING, std::move(event), rivals.first);
  }
}

std::optional<engine::Answer> Mission::Ask(NodeId node, LeafKind kind, bool can_wait) {
  Reconciler& reconciler = station_.reconciler();
  if (kind == LeafKind::kQuery) {
    if (can_wait) reconciler.Ask(node);
    polled_ |= can_wait;
  } else if (can_wait) {
    reconciler.Want(node, kind);
  } else {
    reconciler.WantDetached(node);
  }
  return std::nullopt;
}

void Mission::Drop(NodeId node, engine::DropCause cause) {
  station_.reconciler().Drop(
      node, halt_reason_ != nullptr ? *halt_reason_ : ExplainDrop(tree_, node, cause));
}

void Mission::Wrote(SlotId slot, NodeId node) {
  blackboard_.Describe(slot, {.written = Now(), .node = node});
  station_.reconciler().NodeWrote();
}

void Mission::Shown(NodeId node, NodeStatus status) {
  station_.fleet().watchers.OnNodeStatus(station_, node, status);
}

}  // namespace grove::fleet
