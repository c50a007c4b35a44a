#include "grove/engine/orders.h"

#include <algorithm>

#include "grove/engine/internal/text.h"

namespace grove::engine {
namespace {

using internal::Cat;

// Follows each failure in a tree back to where it began.
class Blame {
 public:
  Blame(const Tree& tree, const Trail& trail)
      : tree_(tree), program_(tree.program()), trail_(trail), nodes_(program_.node_count()) {
    // Children come after their parents, so backwards each node is whole when it is reached.
    for (NodeId id = program_.node_count(); id-- > 0;) Weigh(id);
  }

  std::vector<Cause> Chain() const {
    constexpr size_t kLongest = 32;
    const NodeId origin = nodes_[0].origin.node;
    if (origin == kNoNode) return {};
    std::vector<Cause> chain = {{origin, ExplainOrigin(origin)}};
    for (NodeId child = origin; child != 0; child = chain.back().node) {
      const NodeId parent = program_.node(child).parent;
      chain.push_back({parent, Explain(parent, child, origin)});
    }
    std::erase_if(chain,
                  [&](const Cause& cause) { return cause.node != origin && !Failed(cause.node); });
    if (chain.size() > kLongest) chain.erase(chain.begin() + kLongest - 1, chain.end() - 1);
    return chain;
  }

 private:
  enum class Guilt : uint8_t { kAction, kCondition, kBuiltIn, kNone };
  struct Origin {
    NodeId node = kNoNode;
    Guilt guilt = Guilt::kNone;
  };
  struct Weighed {
    Origin origin;                    // The most to blame beneath it, the earliest among equals.
    NodeId last_failed = kNoNode;     // Among its children.
    NodeId last_succeeded = kNoNode;  // Among the leaves beneath it.
    NodeId first_child = kNoNode;
  };

  bool Failed(NodeId id) const { return trail_.Failed(tree_, id); }

  std::string Name(NodeId id) const {
    const NodeInfo info = program_.node(id);
    return internal::Excerpt(info.name.empty() ? info.type : info.name);
  }

  Guilt GuiltOfLeaf(const NodeInfo& info) const {
    if (info.leaf == kNoLeaf) {
      return info.type == "ScriptCondition" ? Guilt::kCondition : Guilt::kBuiltIn;
    }
    const LeafKind kind = tree_.leaf_kind(info.leaf);
    return kind == LeafKind::kCondition || kind == LeafKind::kQuery ? Guilt::kCondition
                                                                    : Guilt::kAction;
  }

  // Of a node that failed with no child that did.
  Origin OwnOrigin(NodeId id, const NodeInfo& info) const {
    const Weighed& node = nodes_[id];
    if (node.first_child == kNoNode) return {id, GuiltOfLeaf(info)};
    if (info.type == "Timeout") {
      const auto cut = std::ranges::find(trail_.cut_off, id, &std::pair<NodeId, NodeId>::first);
      return {cut != trail_.cut_off.end() ? cut->second : node.first_child, Guilt::kAction};
    }
    if (info.type == "Inverter" && node.last_succeeded != kNoNode) {
      return {node.last_succeeded, Guilt::kCondition};
    }
    return {id, Guilt::kBuiltIn};
  }

  void Weigh(NodeId id) {
    const NodeInfo info = program_.node(id);
    Weighed& node = nodes_[id];
    if (node.first_child == kNoNode && tree_.shown(id) == NodeStatus::kSuccess) {
      node.last_succeeded = id;
    }
    if (!Failed(id)) {
      node.origin = {};
    } else if (node.origin.node == kNoNode) {
      node.origin = OwnOrigin(id, info);
    }
    if (info.parent == kNoNode) return;
    Weighed& parent = nodes_[info.parent];
    parent.first_child = id;
    if (parent.last_succeeded == kNoNode) parent.last_succeeded = node.last_succeeded;
    if (!Failed(id)) return;
    if (parent.last_failed == kNoNode) parent.last_failed = id;
    if (node.origin.guilt <= parent.origin.guilt) parent.origin = node.origin;
  }

  std::string ExplainOrigin(NodeId origin) const {
    if (Failed(origin)) return "";
    return tree_.shown(origin) == NodeStatus::kSuccess ? "succeeded" : "was cut off";
  }

  std::string Explain(NodeId id, NodeId child, NodeId origin) const {
    const std::string_view type = program_.node(id).type;
    if (!Failed(child)) {
      return type == "Timeout" ? Cat("expired, and cut off ", Name(origin))
                               : Cat(Name(child), " succeeded");
    }
    const NodeId last = nodes_[id].last_failed;
    const bool recovers =
        type == "RecoveryNode" || type == "TryCatch" || type.ends_with("Fallback");
    if (recovers && last != child) {
      return Cat(Name(nodes_[last].origin.node), " failed while recovering from ", Name(origin));
    }
    if (type == "RecoveryNode") return Cat("gave up recovering from ", Name(origin));
    return Cat(Name(child), " failed");
  }

  const Tree& tree_;
  const Program& program_;
  const Trail& trail_;
  std::vector<Weighed> nodes_;
};

}  // namespace

absl::Status CheckInputs(const Program& program, const PortValues& inputs) {
  for (const auto& [key, value] : inputs) {
    if (program.HasRootKey(key)) continue;
    return absl::InvalidArgumentError(Cat("the tree has no input ", internal::Quote(key),
                                          internal::DidYouMean(key, program.RootKeys())));
  }
  for (const MainPort& port : program.main_ports()) {
    if (port.input && !port.has_default &&
        std::ranges::count(inputs, port.name, &PortValues::value_type::first) == 0) {
      return absl::InvalidArgumentError(
          Cat("the input ", internal::Quote(port.name), " is missing, and has no default"));
    }
  }
  return absl::OkStatus();
}

PortValues Outputs(const Tree& tree) {
  PortValues outputs;
  for (const MainPort& port : tree.program().main_ports()) {
    const SlotId slot = port.output ? tree.FindRootSlot(port.name) : kNoSlot;
    if (slot == kNoSlot || tree.Get(slot) == nullptr || tree.expired(slot)) continue;
    outputs.emplace_back(port.name, *tree.Get(slot));
  }
  return outputs;
}

void Trail::NoteDrop(NodeId node, DropCause cause) {
  constexpr size_t kKept = 8;
  if (cause.kind != DropCause::Kind::kTimeout) return;
  std::erase_if(cut_off, [&](const auto& cut) { return cut.first == cause.node; });
  if (cut_off.size() == kKept) cut_off.erase(cut_off.begin());
  cut_off.emplace_back(cause.node, node);
}

bool Trail::Failed(const Tree& tree, NodeId node) const {
  const NodeStatus shown = tree.shown(node);
  return shown == NodeStatus::kFailure ||
         (shown == NodeStatus::kIdle && std::ranges::binary_search(failed_earlier, node));
}

std::vector<Cause> TraceCauses(const Tree& tree, const Trail& trail) {
  return Blame(tree, trail).Chain();
}

}  // namespace grove::engine
