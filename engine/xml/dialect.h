#pragma once

#include <optional>
#include <span>
#include <string_view>

#include "grove/engine/xml/document.h"

namespace grove::engine::internal {

// Which version of BehaviorTree.CPP a file is read as.
struct Dialect {
  bool v3 = false;
  bool stated = false;  // By BTCPP_format. Otherwise it is a guess.

  // Whether what only version 4 refuses is refused.
  bool surely_v4() const { return stated && !v3; }
};

// That of every template's body, whatever its file says.
inline constexpr Dialect kTemplateDialect = {.v3 = false, .stated = true};

// Whether these nodes and their descendants are version 3's, by what they use: false if anything
// needs version 4, else true if anything needs version 3, else nothing.
std::optional<bool> LooksLikeVersion3(std::span<const Element* const> nodes);

// The key of "{key}", "{=}", or version 3's "${key}" and "=". Nothing for a literal,
// which a JSON or YAML object is.
std::optional<std::string_view> BoundKey(Attribute port, Dialect dialect);

}  // namespace grove::engine::internal
