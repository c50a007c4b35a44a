#include "grove/engine/internal/code.h"

#include <charconv>

#include "grove/engine/internal/text.h"

namespace grove::engine::internal {

std::string Definition::Label() const {
  return name.empty() || name == type ? Excerpt(type) : Cat(Excerpt(type), " ", Quote(name));
}

SlotId Node::BoundSlot(std::string_view port_name) const {
  for (const Port& port : definition->ports) {
    if (port.name == port_name && port.key != kNoKey) return slots[port.key];
  }
  return kNoSlot;
}

Address Code::Locate(NodeId scope, std::string_view key) const {
  while (!key.starts_with('@')) {
    if (scope == kNoNode) return {scope, key};
    const Scope& rules = *nodes[scope].definition->scope;
    if (const auto remap = rules.remaps.find(key); remap != rules.remaps.end()) {
      if (remap->second.outer_key.empty()) return {scope, key};
      key = remap->second.outer_key;
    } else if (rules.inherit == Scope::Inherit::kNothing ||
               (rules.inherit == Scope::Inherit::kPublicKeys && key.starts_with('_'))) {
      return {scope, key};
    }
    scope = nodes[scope].scope;
  }
  return {kNoNode, key.substr(1)};
}

std::string Code::PathOf(NodeId id) const {
  if (id == 0) return "/";
  std::string path;
  for (const Node* node = &nodes[id]; node->parent != nullptr; node = node->parent) {
    path.insert(0, Cat("/", node->ordinal));
  }
  return path;
}

NodeId Code::FindPath(std::string_view path) const {
  if (path == "/") return 0;
  const Node* node = nodes.data();
  do {
    if (!path.starts_with('/')) return kNoNode;
    uint32_t ordinal = 0;
    const std::from_chars_result read =
        std::from_chars(path.data() + 1, path.data() + path.size(), ordinal);
    if (read.ec != std::errc() || ordinal >= node->child_count) return kNoNode;
    node = &node->child(ordinal);
    path.remove_prefix(read.ptr - path.data());
  } while (!path.empty());
  return node->id;
}

}  // namespace grove::engine::internal
