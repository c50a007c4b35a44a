#pragma once

#include <array>
#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

#include "grove/engine/bounds.h"
#include "grove/engine/nodes/kind.h"
#include "grove/engine/program.h"
#include "grove/engine/script/script.h"

namespace grove::engine::internal {

// The pre- and postconditions, in the order in which they are tried.
enum Hook : uint8_t {
  kFailureIf,
  kSuccessIf,
  kSkipIf,
  kWhile,
  kOnSuccess,
  kOnFailure,
  kPost,
  kOnHalted,
};
inline constexpr std::array<std::string_view, 8> kHookNames = {
    "_failureIf", "_successIf", "_skipIf", "_while",
    "_onSuccess", "_onFailure", "_post",   "_onHalted"};

inline bool IsKeyName(std::string_view name) {
  return !name.empty() && name != "@" && name.size() <= kMaxNameBytes;
}

// The name of `key` as a private key of the `depth`th of the template uses around a node.
std::string PrivateKeyName(uint32_t depth, std::string_view key);

// Ends the path of a SubTree that is written as a leaf, so that no stored leaf is taken for it.
inline constexpr std::string_view kTreeInPlaceOfLeaf = "/tree";

using Enums = std::map<std::string, double, std::less<>>;

struct Port {
  std::string name;
  Value literal;  // In the port's type. Null if the port is bound or left out.
  KeyIndex key = kNoKey;
  KeyIndex named_key = kNoKey;  // Of a kKeyName port with a literal.
  PortType type = PortType::kAny;
  bool read_once = false;
  std::unique_ptr<const Script> script;

  bool reads_key() const { return key != kNoKey && type < PortType::kOutput; }
};

struct Key {
  std::string name;
  bool declared = false;  // By a binding, which lets a script's `=` write it.
  enum class Owner : uint8_t { kScope, kNode, kParent };
  Owner owner = Owner::kScope;
};

// How the keys within a SubTree resolve.
struct Scope {
  enum class Inherit : uint8_t { kNothing, kPublicKeys, kAllKeys };
  struct Remap {
    std::string outer_key;  // If empty, the key is the SubTree's own and starts as `literal`.
    Value literal;
  };
  Inherit inherit = Inherit::kNothing;
  std::map<std::string, Remap, std::less<>> remaps;
};

// One XML element, checked and compiled. Every expansion of its tree shares it.
struct Definition {
  const NodeKind* kind = nullptr;
  std::string type;
  std::string name;
  std::string_view file;
  int line = 0;
  Declared declared = Declared::kNothing;
  uint32_t template_depth =
      0;                  // How many uses of templates it is part of, or beneath, in its tree.
  bool was_leaf = false;  // Stored state may be that of a custom leaf in this SubTree's place.
  std::vector<std::pair<std::string, std::string>> attributes;
  std::vector<Port> ports;  // Of a built-in, one for each of `kind->ports`.
  std::vector<Key> keys;
  std::array<std::unique_ptr<const Script>, kHookNames.size()> hooks;
  std::unique_ptr<const Scope> scope;  // Set for a SubTree.
  std::vector<const Definition*> children;

  // For messages: the type, and the name if it has one.
  std::string Label() const;
  // Roughly the memory that its attributes take, as written and as compiled.
  size_t CompiledBytes() const;
};

// One node of the expanded tree. Its descendants follow it in the array, up to `end`.
struct Node {
  // The fields that every tick uses come first.
  NodeId id = 0;
  SlotId own_key = kNoSlot;  // Of a custom leaf: the root key that bears its name.
  bool plain_leaf = false;   // A custom leaf with nothing to do when it starts or ends.
  bool has_preconditions = false;
  bool passes_running = false;  // See NodeKind::sees_running.
  bool ends_with_work = false;  // It has postconditions, or its result or a child's is kept.
  uint32_t child_count = 0;
  const Node* next = nullptr;  // Sibling.
  const Node* parent = nullptr;
  decltype(NodeKind::tick) tick = nullptr;
  decltype(NodeKind::resume) resume = nullptr;
  const SimpleTest* plain_test = nullptr;  // Of a ScriptCondition that does nothing else.
  const Port* ports = nullptr;
  const SlotId* slots = nullptr;  // By KeyIndex.
  const Node* const* children = nullptr;
  uint32_t ordinal = 0;  // Among its siblings.
  NodeId end = 0;
  NodeId scope = kNoNode;  // The SubTree in which its keys resolve.
  LeafId leaf = kNoLeaf;
  bool binds_ports = false;
  bool result_kept = false;
  Revisit revisit = Revisit::kNever;
  const NodeKind* kind = nullptr;
  const Definition* definition = nullptr;

  const Node& first_child() const { return this[1]; }
  const Node& child(uint32_t index) const { return *children[index]; }
  bool Contains(NodeId other) const { return other >= id && other < end; }
  // What the path of its first child ends in.
  uint32_t first_path_index() const { return kind->replaces_gate && kind->asks.empty() ? 1 : 0; }
  // The top node of the template use whose private key this is; kNoNode for any other key.
  NodeId OwnerOfPrivateKey(std::string_view key) const;
  SlotId BoundSlot(std::string_view port_name) const;  // kNoSlot if it is not bound.
};

// Where a blackboard entry lives: in a SubTree's scope, or the root's (kNoNode).
struct Address {
  NodeId scope = kNoNode;
  std::string_view key;

  friend bool operator==(const Address&, const Address&) = default;
  struct Hash {
    size_t operator()(const Address& address) const {
      return std::hash<std::string_view>()(address.key) + address.scope;
    }
  };
};

struct SlotInfo {
  Address address;
  const Value* initial = nullptr;
  bool declared = false;
  bool watched = false;  // A node looks for updates of it, so that any write is a change.
};

// The content of a Program. It holds pointers into itself.
struct Code {
  // Follows `key`, as a node in `scope` names it, through remaps to the scope that owns it.
  Address Locate(NodeId scope, std::string_view key) const;
  std::string PathOf(NodeId id) const;
  NodeId FindPath(std::string_view path) const;

  // ToNumber, which also takes a text that is the name of an enum.
  std::optional<double> NumberOrEnum(const Value& value) const;
  std::optional<double> FindEnum(std::string_view name) const;

  std::string main_tree;
  Enums enums;
  std::vector<MainPort> main_ports;
  std::map<std::string, Value> root_defaults;  // From the main tree's own model.
  // Leaves that stored state may name, though a built-in or a SubTree stands in their place.
  std::set<std::string, std::less<>> replaced_leaves;
  std::deque<std::string> file_names;
  std::deque<Definition> definitions;
  std::vector<Node> nodes;
  std::vector<const Node*> children;  // Node::children points here,
  std::vector<SlotId> node_slots;     // and Node::slots here.
  std::vector<SlotInfo> slots;
  std::unordered_map<Address, SlotId, Address::Hash> slot_at;
  std::vector<SlotId> initialised_slots;
  std::vector<LeafInfo> leaves;
  std::vector<SlotId> leaf_keys;  // By LeafId.
  std::vector<NodeId> timers;     // The nodes that can have one.
  std::vector<NodeId> subtrees;   // In order.
  std::vector<std::pair<NodeId, NodeId>> rivals;
  bool watches_updates = false;
  uint32_t registers = 0;  // The most that any script needs.
};

}  // namespace grove::engine::internal
