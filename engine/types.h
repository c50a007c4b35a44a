#pragma once

#include <chrono>
#include <cstdint>
#include <string_view>

namespace grove::engine {

// The engine reads no clock: every `Time` is an argument, and must never decrease.
using Duration = std::chrono::nanoseconds;
using Time = std::chrono::steady_clock::time_point;
inline constexpr Time kNever = Time::max();

// A node's index in its Program. The root is 0, and a parent comes before its children.
using NodeId = uint32_t;
// A custom leaf's name, shared by all the nodes that bear it.
using LeafId = uint32_t;
// One blackboard entry of a Tree.
using SlotId = uint32_t;
inline constexpr NodeId kNoNode = UINT32_MAX;
inline constexpr LeafId kNoLeaf = UINT32_MAX;
inline constexpr SlotId kNoSlot = UINT32_MAX;

enum class NodeStatus : uint8_t { kIdle, kRunning, kSuccess, kFailure, kSkipped };

// "IDLE", "RUNNING", and so on.
std::string_view StatusName(NodeStatus status);

// How a custom leaf is served. Fixed for a Tree at the leaf's first use.
enum class LeafKind : uint8_t {
  kUnbound,    // Not used yet.
  kCondition,  // Reads the root key of its own name.
  kAction,     // RUNNING until the first tick after its result.
  kInstant,    // Has side effects, and the tick waits for its result.
  kQuery,      // Has none, and the tick waits for its answer.
  kPrompt,     // An instant action until it answers RUNNING, and from then on an action.
};

// What a file says of a custom leaf, by its tag or in a model.
enum class Declared : uint8_t { kNothing, kAction, kCondition, kDecorator };

}  // namespace grove::engine
