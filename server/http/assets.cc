#include "server/http/assets.h"

#include <utility>

namespace grove::server::http {
namespace {

constexpr std::pair<std::string_view, std::string_view> kFiles[] = {
#include "assets.inc"
};

const char* MediaType(std::string_view path) {
  if (path.ends_with(".js")) return "text/javascript; charset=utf-8";
  if (path.ends_with(".css")) return "text/css; charset=utf-8";
  if (path.ends_with(".svg")) return "image/svg+xml";
  return "text/html; charset=utf-8";
}

}  // namespace

std::optional<Asset> FindAsset(std::string_view path) {
  for (const auto& [name, text] : kFiles) {
    if (name == path) return Asset{text, MediaType(path)};
  }
  return std::nullopt;
}

}  // namespace grove::server::http
