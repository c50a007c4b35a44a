// The part of a mission that the engine calls during a tick.

#include <fmt/format.h>

#include "server/fleet/base/text.h"
#include "server/fleet/station/mission.h"
#include "server/fleet/values/parse.h"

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

const std::string& Mission::LeafName(NodeId node) const {
  return program().leaves()[program().node(node).leaf].name;
}

bool Mission::HasRoomForAction() const {
  return reconciler_.WantedCount() < commons_.context.limits.actions;
}

LeafKind Mission::Offered(engine::LeafId leaf) {
  const LeafKind kind = KindOffered(leaf);
  if (recorder_) recorder_->Offered(leaf, kind);
  return kind;
}

LeafKind Mission::OfferedWhileHalting(NodeId node, engine::LeafId leaf) {
  const LeafKind kind = KindOfCleanUp(node, leaf);
  if (recorder_) recorder_->Offered(leaf, kind);
  return kind;
}

LeafKind Mission::KindOffered(engine::LeafId leaf) const {
  const Offer* offer =
      commons_.executors.Best(journal_.tree(), program().leaves()[leaf].name, tree_.leaf_kind(leaf))
          .offer;
  if (offer == nullptr) return LeafKind::kUnbound;
  // With no room the tick stops here, and Conclude makes a fault of that.
  if (offer->kind != LeafKind::kQuery && !HasRoomForAction()) return LeafKind::kUnbound;
  return tree_.leaf_kind(leaf) == LeafKind::kUnbound ? offer->kind : tree_.leaf_kind(leaf);
}

// A lost executor still owes the clean-up of what it was doing.
Match Mission::CleanerOf(const std::string& leaf) const {
  const Match live = commons_.executors.Best(journal_.tree(), leaf, LeafKind::kInstant);
  if (live.executor != nullptr) return live;
  for (const Execution& execution : reconciler_.executions()) {
    const Executor* executor = execution.executor();
    if (executor == nullptr) continue;
    if (const Offer* offer = executor->OfferOf(leaf, LeafKind::kInstant)) return {executor, offer};
  }
  return {};
}

LeafKind Mission::KindOfCleanUp(NodeId node, engine::LeafId leaf) {
  const LeafKind bound = tree_.leaf_kind(leaf);
  const engine::LeafInfo& info = program().leaves()[leaf];
  const LeafKind offered = KindOffered(leaf);
  if (offered != LeafKind::kUnbound) return offered;
  if (bound == LeafKind::kInstant || bound == LeafKind::kPrompt) return bound;
  if (bound != LeafKind::kUnbound) return offered;
  const SlotId key = tree_.FindRootSlot(info.name);
  if (info.declared == engine::Declared::kCondition ||
      (key != kNoSlot && (tree_.Get(key) != nullptr || tree_.expired(key)))) {
    return offered;
  }
  // After a restart, an executor that is expected back may well offer it.
  const bool may_come_back = std::ranges::any_of(reconciler_.executions(), [](const auto& other) {
    return other.executor() != nullptr && other.executor()->service.offers.empty();
  });
  if (const Offer* offer = CleanerOf(info.name).offer) return offer->kind;
  if (may_come_back) return LeafKind::kInstant;
  journal_.Record(v1::Event::WARNING, "the clean-up is not sent: no executor offers it", program(),
                  node);
  return offered;
}

void Mission::Want(NodeId node, LeafKind kind) {
  UnmarkHalted(node);
  reconciler_.Want({.role = role::Awaited{node},
                    .phase = phase::Pending{{.inputs = tree_.Inputs(node)}},
                    .since = Now(),
                    .leaf = LeafName(node),
                    .run_id = journal_.runs().latest().run_id(),
                    .offer = {.kind = kind}});
}

void Mission::OweCleanUp(NodeId node) {
  PortValues inputs = tree_.Inputs(node);
  if (!HasRoomForAction() || BytesOf(inputs) > commons_.context.limits.input_bytes) {
    return journal_.Record(
        v1::Event::WARNING,
        "the clean-up is not sent: it is past --max-actions or --max-input-bytes", program(), node);
  }
  // Chosen now, since the labels that find it may go with the tree.
  const Match cleaner = CleanerOf(LeafName(node));
  reconciler_.Want(
      {.role = role::CleanUp{std::move(inputs), Now()},
       .phase = phase::Pending{{}, cleaner.executor != nullptr ? cleaner.executor->id : ""},
       .since = Now(),
       .leaf = LeafName(node),
       .run_id = journal_.runs().latest().run_id(),
       .offer = cleaner.offer != nullptr ? *cleaner.offer : Offer{.kind = LeafKind::kInstant}});
}

void Mission::Begin(NodeId node) {
  if (recorder_) recorder_->Started(node);
  Want(node, LeafKind::kAction);
  if (!warned_of_rivals_) WarnOfRivals();
}

void Mission::WarnOfRivals() {
  const auto is_long = [&](NodeId node) {
    return tree_.leaf_kind(program().node(node).leaf) == LeafKind::kAction;
  };
  for (const auto& rivals : program().reactive_rivals()) {
    if (!is_long(rivals.first) || !is_long(rivals.second)) continue;
    warned_of_rivals_ = true;
    return journal_.Record(
        v1::Event::WARNING,
        fmt::format("{0} is a long action ahead of {1} in a reactive node, so each tick starts it "
                    "again and halts {1}; offer {0} as a query or an instant action",
                    NodeName(program(), rivals.first), NodeName(program(), rivals.second)),
        program(), rivals.first);
  }
}

std::optional<engine::Answer> Mission::Ask(NodeId node, LeafKind kind, bool can_wait) {
  if (recorder_ && kind != LeafKind::kQuery) recorder_->Started(node);
  if (!can_wait) {
    if (kind != LeafKind::kQuery) OweCleanUp(node);
  } else if (kind != LeafKind::kQuery) {
    Want(node, kind);
  } else {
    reconciler_.Ask(node, LeafName(node), journal_.runs().latest().run_id());
    std::get<tick::Running>(tick_).polled = true;
  }
  return std::nullopt;
}

absl::StatusOr<bool> Mission::Reserve(NodeId node, std::string_view resource, bool keep) {
  absl::StatusOr<bool> granted = claims_.Reserve(node, resource, keep);
  if (recorder_) recorder_->Reserved(resource, granted);
  return granted;
}

void Mission::Leave(NodeId node, bool completed) { claims_.Leave(node, completed); }

void Mission::Drop(NodeId node, engine::DropCause cause) {
  if (cause.kind == engine::DropCause::Kind::kTimeout) extras_.Edit().trail.NoteDrop(node, cause);
  if (recorder_) recorder_->Dropped(node);
  const std::string reason =
      halt_reason_ != nullptr ? *halt_reason_ : ExplainDrop(tree_, node, cause);
  MarkHalted(node, reason, cause.node);
  reconciler_.Drop(node, reason, Now(), cause.node);
}

void Mission::Wrote(SlotId slot, NodeId node) {
  last_writer_ = node;
  if (recorder_) recorder_->NodeWrote(slot);
  blackboard_.NodeWrote(slot, node, Now());
  reconciler_.NodeWrote();
}

void Mission::Shown(NodeId node, NodeStatus status) {
  journal_.RecordNodeStatus(program(), node, status);
}

}  // namespace grove::fleet
