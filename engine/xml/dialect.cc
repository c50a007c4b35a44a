#include "grove/engine/xml/dialect.h"

#include <algorithm>

#include "grove/engine/internal/code.h"
#include "grove/engine/internal/text.h"

namespace grove::engine::internal {
namespace {

struct Evidence {
  bool v3 = false;
  bool v4 = false;
  bool literal_remap = false;  // A SubTree's port that would make an odd name for a key.
};

void GatherAttributeEvidence(const NodeKind* kind, Attribute attribute, Evidence& evidence) {
  const auto [name, value] = attribute;
  evidence.v3 |= name == "__shared_blackboard" || name == "__autoremap" || value.starts_with("${");
  evidence.v4 |= name == "_autoremap" || value == "{=}" || value.starts_with("{@") ||
                 std::find(kHookNames.begin(), kHookNames.end(), name) != kHookNames.end();
  if (kind == nullptr) return;
  if (kind->name == "SubTree" && IsPortName(name)) {
    evidence.literal_remap |= value.starts_with('{') || ParseNumber(value).has_value();
  }
  evidence.v3 |= kind->name == "Parallel" && name == "threshold";
  for (const PortSpec& port : kind->ports) {
    evidence.v3 |= name == port.v3_name;
    evidence.v4 |= name == port.name && (kind->since_v4 || !port.v3_name.empty());
  }
}

void GatherEvidence(const Element& element, Evidence& evidence) {
  const std::string_view type = TypeOf(element);
  const NodeKind* kind = FindKind(type);
  const std::vector<const Element*> children = Children(element);
  evidence.v3 |= type == "SubTreePlus" || (kind != nullptr && kind->v3_only);
  evidence.v4 |= kind != nullptr && kind->since_v4 && !children.empty();
  for (const Attribute attribute : Attributes(element))
    GatherAttributeEvidence(kind, attribute, evidence);
  for (const Element* child : children) GatherEvidence(*child, evidence);
}

}  // namespace

std::optional<bool> LooksLikeVersion3(std::span<const Element* const> nodes) {
  Evidence evidence;
  for (const Element* node : nodes) GatherEvidence(*node, evidence);
  if (evidence.v4) return false;
  if (evidence.v3) return true;
  return evidence.literal_remap ? std::optional(false) : std::nullopt;
}

std::optional<std::string_view> BoundKey(Attribute port, Dialect dialect) {
  if (dialect.v3 && port.value == "=") return port.name;
  std::string_view value = Trim(port.value);
  if (!dialect.surely_v4() && value.starts_with("${")) value.remove_prefix(1);
  if (value.size() < 3 || value.front() != '{' || value.back() != '}') return std::nullopt;
  const std::string_view key = value.substr(1, value.size() - 2);
  const bool has_fields = key.find_first_of("\"'") != std::string_view::npos ||
                          key.find(": ") != std::string_view::npos ||
                          key.find(',') < key.rfind(':') + 1;
  if (has_fields || Trim(key).empty()) return std::nullopt;
  return key == "=" ? port.name : key;
}

}  // namespace grove::engine::internal
