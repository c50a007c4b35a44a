#pragma once

#include <optional>
#include <string_view>

namespace grove::server::http {

struct Asset {
  std::string_view text;
  const char* media_type;
};

// The file of page/ at a path such as "/base/dom.js".
std::optional<Asset> FindAsset(std::string_view path);

}  // namespace grove::server::http
