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

// Where an element stands.
struct Surroundings {
  const Library& library;
  std::string_view tree;  // The ID of the one that holds it.
  Dialect dialect;
  bool actions_name_trees = true;  // As version 3 has it, for <Action ID=…> and <Condition ID=…>.
  bool suggest = true;
};

Classification Classify(const Element& element, size_t child_count, const Surroundings& around);

// What is wrong with having `count` children, if anything.
std::string CheckChildCount(uint32_t least, uint32_t most, size_t count);

}  // namespace grove::engine::internal
