#include "grove/engine/nodes/nav2_geometry.h"

#include <algorithm>
#include <cmath>

#include "grove/engine/internal/convert.h"

namespace grove::engine::internal {
namespace {

// Null if `message` is, or has no such field.
const Value* FieldOf(const Value* message, std::string_view name) {
  if (message == nullptr || message->kind() != Value::Kind::kObject) return nullptr;
  const Value::Fields& fields = message->fields();
  const auto found = std::partition_point(fields.begin(), fields.end(),
                                          [&](const auto& field) { return field.first < name; });
  return found == fields.end() || found->first != name ? nullptr : &found->second;
}

const Value& FieldOrWhole(const Value& message, std::string_view name) {
  const Value* field = FieldOf(&message, name);
  return field == nullptr ? message : *field;
}

std::optional<std::pair<double, double>> TwoNumbers(const Value* a, const Value* b) {
  if (a == nullptr || b == nullptr || !IsNumeric(*a) || !IsNumeric(*b)) return std::nullopt;
  return std::pair(a->number(), b->number());
}

std::optional<std::pair<double, double>> PointOf(const Value& pose) {
  const Value& point = FieldOrWhole(Unstamped(pose), "position");
  if (point.kind() == Value::Kind::kList && point.items().size() >= 2) {
    return TwoNumbers(point.items().data(), &point.items()[1]);
  }
  return TwoNumbers(FieldOf(&point, "x"), FieldOf(&point, "y"));
}

}  // namespace

const Value& Unstamped(const Value& pose) { return FieldOrWhole(pose, "pose"); }

std::optional<double> PlanarDistance(const Value& a, const Value& b) {
  const auto from = PointOf(a);
  const auto to = PointOf(b);
  if (!from || !to) return std::nullopt;
  return std::hypot(to->first - from->first, to->second - from->second);
}

const Value::Items* PosesOf(const Value& path) {
  const Value& poses = FieldOrWhole(path, "poses");
  return poses.kind() == Value::Kind::kList ? &poses.items() : nullptr;
}

std::optional<double> PathLength(const Value::Items& poses) {
  double length = 0;
  for (size_t i = 0; i < poses.size(); ++i) {
    const std::optional<double> step = PlanarDistance(poses[i == 0 ? 0 : i - 1], poses[i]);
    if (!step) return std::nullopt;
    length += *step;
  }
  return length;
}

std::optional<std::pair<double, double>> StampOf(const Value& message) {
  const Value* stamp = FieldOf(FieldOf(&message, "header"), "stamp");
  return TwoNumbers(FieldOf(stamp, "sec"), FieldOf(stamp, "nanosec"));
}

bool HasNoGoals(const Value& goals) {
  const Value& list = FieldOrWhole(goals, "goals");
  return list.kind() == Value::Kind::kList && list.items().empty();
}

}  // namespace grove::engine::internal
