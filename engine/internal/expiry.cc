#include "grove/engine/internal/expiry.h"

#include <set>

namespace grove::engine::internal {
namespace {

class ExpirySearch {
 public:
  explicit ExpirySearch(const Machine& machine) : machine_(machine), board_(machine.board()) {}

  std::vector<Unknown> Run() && {
    const std::vector<Node>& nodes = machine_.code().nodes;
    for (NodeId id = 0; id < nodes.size();) {
      const Node& node = nodes[id];
      if (machine_.running(node)) SearchRunning(node);
      id = machine_.running(node) ? id + 1 : node.end;
    }
    return std::move(found_);
  }

 private:
  void Note(const Node& node, SlotId slot, bool only_if_read) {
    if (!board_[slot].expired || (only_if_read && !board_.WasRead(slot))) return;
    if (seen_.insert(slot).second) found_.push_back({Unknown::Kind::kExpiredValue, node.id, slot});
  }

  void Note(const Node& node, const std::unique_ptr<const Script>& script, bool only_if_read) {
    if (script == nullptr) return;
    for (const KeyIndex key : script->reads) Note(node, node.slots[key], only_if_read);
  }

  void SearchRunning(const Node& node) {
    const Node* last_running = nullptr;
    for (uint32_t i = 0; i < node.child_count; ++i) {
      if (machine_.running(node.child(i))) last_running = &node.child(i);
    }
    Note(node, node.definition->hooks[kWhile], true);
    const bool has_result = node.leaf != kNoLeaf && machine_.progress(node).flag;
    for (const Port& port : node.definition->ports) {
      if (port.reads_key() && !port.read_once && !has_result) {
        Note(node, node.slots[port.key], node.leaf == kNoLeaf);
      }
      if (last_running == nullptr) Note(node, port.script, true);
    }
    for (uint32_t i = 0; i < node.child_count; ++i) {
      if (WillRevisit(node.child(i), last_running)) SearchRevisited(node.child(i));
    }
  }

  bool WillRevisit(const Node& child, const Node* last_running) const {
    if (machine_.running(child)) return false;
    switch (child.revisit) {
      case Revisit::kAhead:
        return last_running == nullptr || child.id < last_running->id;
      case Revisit::kUntilEnded:
        return !Ended(machine_.progress(child).status);
      default:
        return child.revisit == Revisit::kAlways;
    }
  }

  // The next tick is taken to go the way that the last one went.
  void SearchRevisited(const Node& top) {
    for (NodeId id = top.id; id < top.end; ++id) {
      const Node& node = machine_.code().nodes[id];
      const bool reached = machine_.shown(id) != NodeStatus::kIdle || machine_.unknown().node == id;
      if (!reached && !board_.all_count_as_read()) continue;
      if (node.leaf != kNoLeaf && board_[node.own_key].condition) Note(node, node.own_key, true);
      for (const Port& port : node.definition->ports) {
        if (port.reads_key()) Note(node, node.slots[port.key], true);
        Note(node, port.script, true);
      }
      for (const auto& hook : node.definition->hooks) Note(node, hook, true);
    }
  }

  const Machine& machine_;
  const Blackboard& board_;
  std::set<SlotId> seen_;
  std::vector<Unknown> found_;
};

}  // namespace

std::vector<Unknown> FindExpiredInputs(const Machine& machine) {
  return ExpirySearch(machine).Run();
}

}  // namespace grove::engine::internal
