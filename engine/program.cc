#include "grove/engine/program.h"

#include <algorithm>
#include <set>

#include "grove/engine/internal/code.h"
#include "grove/engine/internal/text.h"

namespace grove::engine {

Program::Program(std::unique_ptr<const internal::Code> code) : code_(std::move(code)) {}
Program::~Program() = default;

std::string_view Program::main_tree() const { return code_->main_tree; }
NodeId Program::node_count() const { return code_->nodes.size(); }

NodeInfo Program::node(NodeId id) const {
  const internal::Node& node = code_->nodes[id];
  const internal::Definition& definition = *node.definition;
  return {.type = definition.type,
          .name = definition.name,
          .file = definition.file,
          .line = definition.line,
          .parent = node.parent == nullptr ? kNoNode : node.parent->id,
          .subtree = node.scope,
          .leaf = node.leaf,
          .attributes = definition.attributes};
}

std::vector<Binding> Program::BindingsOf(NodeId id, size_t most) const {
  const internal::Node& node = code_->nodes[id];
  const internal::Definition& definition = *node.definition;
  std::vector<Binding> bindings;
  const auto add = [&](std::string_view attribute, internal::Address address) {
    if (bindings.size() < most) bindings.push_back({attribute, address.key, address.scope});
  };
  const auto add_key = [&](std::string_view attribute, internal::KeyIndex key) {
    if (key != internal::kNoKey) add(attribute, code_->slots[node.slots[key]].address);
  };
  const auto add_script = [&](std::string_view attribute, const internal::Script* script) {
    if (script == nullptr) return;
    std::set<internal::KeyIndex> keys(script->reads.begin(), script->reads.end());
    for (const internal::Instruction& each : script->code) {
      if (each.op == internal::Op::kDefine || each.op == internal::Op::kAssign) {
        keys.insert(each.target);
      }
    }
    for (const internal::KeyIndex key : keys) add_key(attribute, key);
  };
  for (const internal::Port& port : definition.ports) {
    add_key(port.name, port.key);
    add_key(port.name, port.named_key);
    add_script(port.name, port.script.get());
  }
  for (size_t hook = 0; hook < definition.hooks.size(); ++hook) {
    add_script(internal::kHookNames[hook], definition.hooks[hook].get());
  }
  if (definition.scope == nullptr) return bindings;
  for (const auto& remap : definition.scope->remaps) {
    if (bindings.size() == most) break;
    add(remap.first, code_->Locate(id, remap.first));
  }
  return bindings;
}

std::span<const LeafInfo> Program::leaves() const { return code_->leaves; }

std::span<const MainPort> Program::main_ports() const { return code_->main_ports; }

std::vector<std::string_view> Program::RootKeys() const {
  std::vector<std::string_view> keys;
  for (const MainPort& port : code_->main_ports) keys.emplace_back(port.name);
  for (const internal::SlotInfo& slot : code_->slots) {
    if (slot.address.scope == kNoNode) keys.push_back(slot.address.key);
  }
  return keys;
}

bool Program::HasRootKey(std::string_view key) const {
  return code_->slot_at.contains({kNoNode, key}) ||
         std::ranges::count(code_->main_ports, key, &MainPort::name) > 0;
}

std::string Program::PlaceOf(NodeId id) const {
  const internal::Node& node = code_->nodes[id];
  std::string place = internal::Cat(node.definition->file, ":", node.definition->line);
  if (node.scope == kNoNode) return place;
  return internal::Cat(place, ", in the subtree ",
                       internal::Excerpt(code_->nodes[node.scope].definition->name));
}

std::string Program::PathOf(NodeId id) const { return code_->PathOf(id); }
NodeId Program::FindPath(std::string_view path) const { return code_->FindPath(path); }

std::span<const std::pair<NodeId, NodeId>> Program::reactive_rivals() const {
  return code_->rivals;
}

bool Program::watches_updates() const { return code_->watches_updates; }

}  // namespace grove::engine
