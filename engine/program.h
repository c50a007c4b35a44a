#pragma once

#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "grove/engine/types.h"

namespace grove::engine {

namespace internal {
struct Code;
}  // namespace internal

// What people need to know of a node. The views live as long as the Program.
struct NodeInfo {
  std::string_view type;  // "Sequence", a custom leaf's ID, or "SubTree".
  std::string_view name;  // Its `name` attribute; for a SubTree without one, the tree's ID.
  std::string_view file;
  int line = 0;
  NodeId parent = kNoNode;
  NodeId subtree = kNoNode;  // The nearest SubTree above it.
  LeafId leaf = kNoLeaf;     // Set for a custom leaf.
  // Ports and pre- and postconditions, as written.
  std::span<const std::pair<std::string, std::string>> attributes;
};

// A blackboard entry that one of a node's attributes names, after every remapping.
struct Binding {
  std::string_view attribute;
  std::string_view key;
  NodeId scope = kNoNode;  // The node that owns it; kNoNode for the root.
};

struct LeafInfo {
  std::string name;
  Declared declared = Declared::kNothing;
};

// A port of the main tree's own <SubTree> model, and so a root key.
struct MainPort {
  std::string name;
  bool input = false;
  bool output = false;
  bool has_default = false;
};

// Compiled XML: immutable, and shared by every Tree made from the same source. Thread-safe.
class Program {
 public:
  // Internal: Compile() makes programs.
  explicit Program(std::unique_ptr<const internal::Code> code);
  ~Program();

  std::string_view main_tree() const;
  NodeId node_count() const;
  NodeInfo node(NodeId id) const;
  // At most `most`. The views live as long as the Program.
  std::vector<Binding> BindingsOf(NodeId id, size_t most) const;
  // Indexed by LeafId.
  std::span<const LeafInfo> leaves() const;

  std::span<const MainPort> main_ports() const;
  // The root keys that its nodes or those ports name.
  std::vector<std::string_view> RootKeys() const;
  bool HasRootKey(std::string_view key) const;

  // For people: "tree.xml:12", and ", in the subtree GoTo" if it is in one.
  std::string PlaceOf(NodeId id) const;

  // A name for the node that depends on the XML alone, never on how it was compiled: the child
  // indexes from the root, through subtrees, such as "/2/0". It is part of the stored format.
  // A path that was stored for a leaf never finds another kind of node: the child of a ForEach or
  // the like is "/1", as under a gate, and a SubTree that is written as a leaf adds "/tree".
  std::string PathOf(NodeId id) const;
  // kNoNode if no node has that path.
  NodeId FindPath(std::string_view path) const;

  // Pairs of custom leaves where the first, were it a long action, would be started again on every
  // tick and halt the second. Bounded in number.
  std::span<const std::pair<NodeId, NodeId>> reactive_rivals() const;

  // Whether any node reacts to a write that leaves a value the same.
  bool watches_updates() const;

 private:
  friend class Tree;
  std::unique_ptr<const internal::Code> code_;
};

}  // namespace grove::engine
