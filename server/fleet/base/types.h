#pragma once

#include <chrono>
#include <cstdint>
#include <functional>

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
using engine::PortValues;
using engine::SlotId;
using engine::Time;
using engine::Value;

// Names a call, or an open Feed, Execute or Watch. Never 0 and never used twice.
using StreamId = uint64_t;

// Called at most once, at once or later. It must not call back into the fleet.
template <typename Response>
using Reply = std::function<void(absl::StatusOr<Response>)>;

inline constexpr Duration kDefaultLease = std::chrono::seconds(2);
inline constexpr int kLeasesPerHaltTimeout = 5;

// How long work that can be put off may keep other trees' halts waiting.
inline constexpr Duration kSlice = std::chrono::milliseconds(1);

}  // namespace grove::fleet
