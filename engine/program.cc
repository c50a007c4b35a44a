#include "grove/engine/program.h"

#include <algorithm>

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
          .leaf = node.leaf,
          .attributes = definition.attributes};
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
