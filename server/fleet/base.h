#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "grove/engine/types.h"
#include "grove/engine/value.h"

namespace grove::fleet {

using engine::Duration;
using engine::kNever;
using engine::kNoNode;
using engine::kNoSlot;
using engine::LeafKind;
using engine::NodeId;
using engine::NodeStatus;
using engine::SlotId;
using engine::Time;
using engine::Value;

struct Fleet;
class Station;

// Names an open Feed, Execute or Watch call. Never 0 and never used twice.
using StreamId = uint64_t;

// Called once, at once or later. It must not call back into the fleet.
template <typename Response>
using Reply = std::function<void(absl::StatusOr<Response>)>;

inline constexpr Duration kDefaultLease = std::chrono::seconds(2);

// How long work that can be put off may keep other trees' halts waiting.
inline constexpr Duration kSlice = std::chrono::milliseconds(1);

// What an operator may configure.
struct Limits {
  size_t trees = 200'000;
  size_t keys = 1024;  // That clients write, in one tree.
  size_t value_bytes = size_t{256} << 10;
  size_t value_depth = 16;
  size_t blackboard_bytes = size_t{1} << 20;
  size_t executors = 20'000;
  size_t holds = 10'000;
  size_t runs = 100;         // Named runs kept for each tree, and as many unnamed.
  size_t actions = 256;      // At once, in one tree.
  size_t queued_ticks = 16;  // Behind a tick that waits for an answer.
  size_t watchers = 256;
  size_t watch_events = 4096;  // Unread by one watcher, before a gap.
};

// Whom a robot's token names, and which trees it may touch.
struct Principal {
  std::string name;
  std::vector<std::string> patterns = {"*"};  // Each an ID, or a prefix and `*`.

  bool Covers(const std::string& tree_id) const {
    return std::ranges::any_of(patterns, [&](std::string_view pattern) {
      return pattern.ends_with('*') ? tree_id.starts_with(pattern.substr(0, pattern.size() - 1))
                                    : tree_id == pattern;
    });
  }
};

// Orders stations by tree ID, so that what happens to many never depends on their addresses.
struct ById {
  using is_transparent = void;
  bool operator()(const Station* a, const Station* b) const;
  bool operator()(const Station* a, const std::string& b) const;
  bool operator()(const std::string& a, const Station* b) const;
};

}  // namespace grove::fleet
