#include "grove/engine/internal/code.h"

#include <algorithm>
#include <charconv>

#include "grove/engine/internal/text.h"

namespace grove::engine::internal {

namespace {

template <typename T>
size_t BytesOf(const std::vector<T>& items) {
  return items.capacity() * sizeof(T);
}

size_t BytesOf(const std::unique_ptr<const Script>& script) {
  if (script == nullptr) return 0;
  // Brackets and semicolons compile to nothing, but they take time.
  const size_t code = std::max(BytesOf(script->code), script->tokens * sizeof(Operand) * 2);
  return sizeof(Script) + code + BytesOf(script->constants) + BytesOf(script->reads) +
         BytesOf(script->simple.terms);
}

}  // namespace

size_t Definition::CompiledBytes() const {
  size_t bytes = name.size() + BytesOf(attributes) + BytesOf(ports) + BytesOf(keys);
  for (const auto& [port, text] : attributes) bytes += 2 * (port.size() + text.size());
  for (const auto& hook : hooks) bytes += BytesOf(hook);
  for (const Port& port : ports) {
    bytes += BytesOf(port.script);
    if (port.literal.kind() == Value::Kind::kList) bytes += BytesOf(port.literal.items());
  }
  if (scope != nullptr) bytes += scope->remaps.size() * 2 * sizeof(Scope::Remap);
  return bytes;
}

std::string Definition::Label() const {
  return name.empty() || name == type ? Excerpt(type) : Cat(Excerpt(type), " ", Quote(name));
}

SlotId Node::BoundSlot(std::string_view port_name) const {
  for (const Port& port : definition->ports) {
    if (port.name == port_name && port.key != kNoKey) return slots[port.key];
  }
  return kNoSlot;
}

std::string PrivateKeyName(uint32_t depth, std::string_view key) {
  return Cat("__", depth, "_", key);
}

NodeId Node::OwnerOfPrivateKey(std::string_view key) const {
  if (definition->template_depth == 0 || !key.starts_with("__")) return kNoNode;
  uint32_t depth = 0;
  std::from_chars(key.data() + 2, key.data() + key.size(), depth);
  if (depth == 0 || depth > definition->template_depth) return kNoNode;
  const Node* owner = this;
  while (owner->parent != nullptr && owner->parent->definition->scope == nullptr &&
         owner->parent->definition->template_depth >= depth) {
    owner = owner->parent;
  }
  return owner->id;
}

std::optional<double> Code::FindEnum(std::string_view name) const {
  const auto found = enums.find(name);
  return found == enums.end() ? std::nullopt : std::optional(found->second);
}

std::optional<double> Code::NumberOrEnum(const Value& value) const {
  const std::optional<double> number = ToNumber(value);
  return number || !IsText(value) ? number : FindEnum(value.text());
}

Address Code::Locate(NodeId scope, std::string_view key) const {
  while (!key.starts_with('@')) {
    if (scope == kNoNode) return {scope, key};
    const Scope& rules = *nodes[scope].definition->scope;
    if (const auto remap = rules.remaps.find(key); remap != rules.remaps.end()) {
      if (remap->second.outer_key.empty()) return {scope, key};
      key = remap->second.outer_key;
      if (const NodeId owner = nodes[scope].OwnerOfPrivateKey(key); owner != kNoNode)
        return {owner, key};
    } else if (rules.inherit == Scope::Inherit::kNothing ||
               (rules.inherit == Scope::Inherit::kPublicKeys && key.starts_with('_'))) {
      return {scope, key};
    }
    scope = nodes[scope].scope;
  }
  return {kNoNode, key.substr(1)};
}

std::string Code::PathOf(NodeId id) const {
  std::string path;
  for (const Node* node = &nodes[id]; node != nullptr; node = node->parent) {
    if (node->definition->was_leaf) path.insert(0, kTreeInPlaceOfLeaf);
    if (node->parent != nullptr)
      path.insert(0, Cat("/", node->ordinal + node->parent->first_path_index()));
  }
  return path.empty() ? "/" : path;
}

NodeId Code::FindPath(std::string_view path) const {
  const Node* node = nodes.data();
  if (path.empty()) return kNoNode;
  if (path == "/") path = "";
  while (true) {
    if (node->definition->was_leaf) {
      if (!path.starts_with(kTreeInPlaceOfLeaf)) return kNoNode;
      path.remove_prefix(kTreeInPlaceOfLeaf.size());
    }
    if (path.empty()) return node->id;
    if (!path.starts_with('/')) return kNoNode;
    uint32_t ordinal = 0;
    const std::from_chars_result read =
        std::from_chars(path.data() + 1, path.data() + path.size(), ordinal);
    ordinal -= node->first_path_index();
    if (read.ec != std::errc() || ordinal >= node->child_count) return kNoNode;
    node = &node->child(ordinal);
    path.remove_prefix(read.ptr - path.data());
  }
}

}  // namespace grove::engine::internal
