#include "grove/engine/xml/includes.h"

#include <algorithm>
#include <filesystem>

#include "grove/engine/xml/document.h"

namespace grove::engine::internal {

std::string IncludedName(std::string_view from, std::string_view path) {
  std::string portable(path);
  std::replace(portable.begin(), portable.end(), '\\', '/');
  return (std::filesystem::path(from).parent_path() / portable).lexically_normal().string();
}

std::vector<std::string> IncludePaths(std::string_view text) {
  if (text.find("include") == std::string_view::npos) return {};
  Report ignored;
  Allowance allowance;
  const auto document = ParseDocument("", text, allowance, ignored);
  std::vector<std::string> paths;
  if (document == nullptr) return paths;
  for (const Element* child : Children(*document->RootElement())) {
    const std::optional<std::string_view> path = FindAttribute(*child, "path");
    if (std::string_view(child->Name()) == "include" && path) paths.emplace_back(*path);
  }
  return paths;
}

}  // namespace grove::engine::internal
