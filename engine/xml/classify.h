#pragma once

#include <string>

#include "grove/engine/nodes/kind.h"
#include "grove/engine/xml/library.h"

namespace grove::engine::internal {

enum class Role : uint8_t {
  kBuiltIn,
  kSubTree,
  kLeaf,
  kGate,
  kUnsupported,  // A custom control node or an undeclared decorator. See `problem`.
  kInvalid,      // See `problem`.
};

// What an element in a tree stands for.
struct Classification {
  Role role = Role::kInvalid;
  const NodeKind* kind = nullptr;  // The built-in; for a leaf or a gate, any that it displaces.
  std::string_view id;             // The node's type, or the ID of a SubTree's tree.
  const Model* model = nullptr;
  Declared declared = Declared::kNothing;
  std::string problem;
};

// `tree` is the one that holds `element`. Suggestions are left out unless `suggest`.
Classification Classify(const Element& element, size_t child_count, const TreeSource& tree,
                        const Library& library, bool suggest);

}  // namespace grove::engine::internal
