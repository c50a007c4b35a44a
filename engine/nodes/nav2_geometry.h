#pragma once

#include <optional>
#include <utility>

#include "grove/engine/value.h"

// ROS messages, as JSON with their own field names.
namespace grove::engine::internal {

// The distance in the plane between two poses. Each is a PoseStamped, a Pose, a Point or a list
// [x, y]; nothing if one is not.
std::optional<double> PlanarDistance(const Value& a, const Value& b);

// The poses of a Path, or a list itself; null for anything else.
const Value::Items* PosesOf(const Value& path);
// Nothing if an item is no pose.
std::optional<double> PathLength(const Value::Items& poses);
// A PoseStamped less its header.
const Value& Unstamped(const Value& pose);

// A message's header.stamp in seconds and nanoseconds; nothing if it has none.
std::optional<std::pair<double, double>> StampOf(const Value& message);
// Whether it is a Goals message or a list, with no goal in it.
bool HasNoGoals(const Value& goals);

}  // namespace grove::engine::internal
