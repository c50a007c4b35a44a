#include "grove/engine/xml/linker.h"

#include <algorithm>

namespace grove::engine::internal {
namespace {

// Gives what Code::Locate does, but in constant time however many SubTrees are open.
class OpenScopes {
 public:
  void Open(const Node& node) {
    const NodeId subtree = node.id;
    const Scope& scope = *node.definition->scope;
    std::vector<Address> targets;
    targets.reserve(scope.remaps.size());
    for (const auto& [key, remap] : scope.remaps) {
      targets.push_back(remap.outer_key.empty() ? Address{subtree, key}
                                                : Locate(node, remap.outer_key));
    }
    auto target = targets.begin();
    for (const auto& [key, remap] : scope.remaps) remaps_[key].push_back({subtree, *target++});
    Owners owners = owners_.back();
    if (scope.inherit == Scope::Inherit::kNothing) owners.of_public_keys = subtree;
    if (scope.inherit != Scope::Inherit::kAllKeys) owners.of_private_keys = subtree;
    owners_.push_back(owners);
  }

  void Close(const Scope& scope) {
    for (const auto& [key, remap] : scope.remaps) remaps_[key].pop_back();
    owners_.pop_back();
  }

  Address Locate(const Node& node, std::string_view key) const {
    if (const NodeId use = node.OwnerOfPrivateKey(key); use != kNoNode) return {use, key};
    if (key.starts_with('@')) return {kNoNode, key.substr(1)};
    const NodeId owner =
        key.starts_with('_') ? owners_.back().of_private_keys : owners_.back().of_public_keys;
    const auto found = remaps_.find(key);
    if (found == remaps_.end() || found->second.empty()) return {owner, key};
    const Remap& innermost = found->second.back();
    return owner == kNoNode || innermost.subtree >= owner ? innermost.target : Address{owner, key};
  }

 private:
  // The innermost scopes that do not pass such a key on to their parent.
  struct Owners {
    NodeId of_public_keys = kNoNode;
    NodeId of_private_keys = kNoNode;
  };
  struct Remap {
    NodeId subtree;
    Address target;
  };

  std::vector<Owners> owners_ = {Owners()};
  std::unordered_map<std::string_view, std::vector<Remap>> remaps_;
};

class Linker {
 public:
  explicit Linker(Code& code) : code_(code) {}

  void Run(const Definition& top) {
    // The nodes point into these arrays, which therefore must never move.
    Measure(top);
    code_.nodes.reserve(node_count_);
    code_.children.reserve(node_count_);
    code_.node_slots.reserve(key_count_);
    AddNode(top, nullptr, 0);
    for (const auto& [key, literal] : code_.root_defaults) Initialise({kNoNode, key}, literal);
  }

 private:
  void Measure(const Definition& definition) {
    ++node_count_;
    key_count_ += definition.keys.size();
    for (const Definition* child : definition.children) Measure(*child);
  }

  SlotId SlotAt(Address address) {
    const auto [found, is_new] = code_.slot_at.try_emplace(address, code_.slots.size());
    if (is_new) code_.slots.push_back({.address = address});
    return found->second;
  }

  Node& AddNode(const Definition& definition, const Node* parent, uint32_t ordinal) {
    Node& node = code_.nodes.emplace_back();
    node.id = code_.nodes.size() - 1;
    node.definition = &definition;
    node.kind = definition.kind;
    node.tick = node.kind->tick;
    node.resume = node.kind->resume;
    node.ports = definition.ports.data();
    node.child_count = definition.children.size();
    node.ordinal = ordinal;
    if (parent != nullptr) Attach(node, *parent);
    SetShortcuts(node);
    BindKeys(node);
    if (node.kind == &CustomLeafKind()) BindLeaf(node);
    if (node.kind->has_timer) code_.timers.push_back(node.id);
    if (definition.scope != nullptr) {
      code_.subtrees.push_back(node.id);
      scopes_.Open(node);
    }

    const size_t first = code_.children.size();
    code_.children.resize(first + node.child_count);
    node.children = code_.children.data() + first;
    Node* previous = nullptr;
    for (uint32_t i = 0; i < node.child_count; ++i) {
      Node& child = AddNode(*definition.children[i], &node, i);
      code_.children[first + i] = &child;
      if (previous != nullptr) previous->next = &child;
      previous = &child;
    }
    if (definition.scope != nullptr) scopes_.Close(*definition.scope);
    node.end = code_.nodes.size();
    return node;
  }

  static void Attach(Node& node, const Node& parent) {
    node.parent = &parent;
    node.scope = parent.definition->scope == nullptr ? parent.scope : parent.id;
    node.result_kept = parent.kind->keeps_results;
    node.revisit = parent.kind->revisit;
    if (node.ordinal == 0 && !parent.kind->asks.empty()) {
      node.result_kept = false;
      node.revisit = Revisit::kAlways;
    } else if (node.revisit == Revisit::kFirstAhead) {
      node.result_kept = node.ordinal == 0;
      node.revisit = node.ordinal == 0 ? Revisit::kAhead : Revisit::kNever;
    } else if (node.revisit == Revisit::kAhead && node.ordinal + 1 == parent.child_count) {
      node.revisit = Revisit::kNever;
    }
  }

  static void SetShortcuts(Node& node) {
    const auto& hooks = node.definition->hooks;
    node.has_preconditions =
        hooks[kFailureIf] || hooks[kSuccessIf] || hooks[kSkipIf] || hooks[kWhile];
    node.ends_with_work = hooks[kOnSuccess] || hooks[kOnFailure] || hooks[kPost] ||
                          node.result_kept || node.kind->keeps_results;
    if (node.kind->name == "ScriptCondition" && !node.has_preconditions && !node.ends_with_work) {
      const SimpleTest& test = node.definition->ports[0].script->simple;
      if (!test.terms.empty()) node.plain_test = &test;
    }
    node.passes_running = !node.kind->sees_running;
    node.binds_ports = std::any_of(node.definition->ports.begin(), node.definition->ports.end(),
                                   [](const Port& port) { return port.reads_key(); });
  }

  void BindKeys(Node& node) {
    const Definition& definition = *node.definition;
    node.slots = code_.node_slots.data() + code_.node_slots.size();
    for (const Key& key : definition.keys) {
      const SlotId slot = SlotAt(
          key.owner == Key::Owner::kScope
              ? scopes_.Locate(node, key.name)
              : Address{key.owner == Key::Owner::kNode ? node.id : node.parent->id, key.name});
      code_.node_slots.push_back(slot);
      if (key.declared) code_.slots[slot].declared = true;
    }
    if (node.kind->watches_key) {
      code_.slots[node.slots[node.ports[0].key]].watched = true;
      code_.watches_updates = true;
    }
    for (const auto& hook : definition.hooks) ReserveRegisters(hook.get());
    for (const Port& port : definition.ports) ReserveRegisters(port.script.get());
    if (definition.scope == nullptr) return;
    for (const auto& [key, remap] : definition.scope->remaps) {
      if (remap.outer_key.empty()) Initialise({node.id, key}, remap.literal);
    }
  }

  void Initialise(Address address, const Value& literal) {
    const SlotId slot = SlotAt(address);
    code_.slots[slot].initial = &literal;
    code_.initialised_slots.push_back(slot);
  }

  void ReserveRegisters(const Script* script) {
    if (script != nullptr) code_.registers = std::max(code_.registers, script->registers);
  }

  void BindLeaf(Node& node) {
    const Definition& definition = *node.definition;
    const auto [found, is_new] = leaf_ids_.try_emplace(definition.type, code_.leaves.size());
    if (is_new) {
      code_.leaves.push_back({definition.type});
      code_.leaf_keys.push_back(SlotAt({kNoNode, definition.type}));
    }
    node.leaf = found->second;
    node.own_key = code_.leaf_keys[node.leaf];
    node.plain_leaf = !node.has_preconditions && !node.ends_with_work;
    Declared& declared = code_.leaves[node.leaf].declared;
    if (declared == Declared::kNothing) declared = definition.declared;
  }

  Code& code_;
  OpenScopes scopes_;
  size_t node_count_ = 0;
  size_t key_count_ = 0;
  std::unordered_map<std::string_view, LeafId> leaf_ids_;
};

}  // namespace

void Link(const Definition& top, Code& code) { Linker(code).Run(top); }

}  // namespace grove::engine::internal
