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

Outline ReadOutline(std::string_view text) {
  Report ignored;
  Allowance allowance;
  const auto document = ParseDocument("", text, allowance, ignored);
  if (document == nullptr) return {};
  const Element& top = *document->RootElement();
  const bool has_root = std::string_view(top.Name()) == "root";
  Outline outline;
  std::set<std::string_view> subtrees;
  std::set<std::string_view> nodes;
  for (const Element* child : has_root ? Children(top) : std::vector{&top}) {
    const std::string_view tag = child->Name();
    const auto attribute = [&](const char* name) {
      return std::string(FindAttribute(*child, name).value_or(""));
    };
    if (tag == "include" && has_root)
      outline.includes.push_back({attribute("path"), attribute("ros_pkg")});
    if (tag == "BehaviorTree") outline.trees.insert(attribute("ID"));
    if (tag == "NodeTemplate") outline.templates.insert(attribute("ID"));
    if (tag == "TreeNodesModel" || tag == "Enum") {
      outline.has_models_or_enums = true;
    } else {
      CollectNodeTypes(*child, subtrees, nodes);
    }
  }
  for (const std::string_view id : subtrees) outline.subtrees_used.emplace(id);
  for (const std::string_view type : nodes) outline.nodes_used.emplace(type);
  return outline;
}

}  // namespace grove::engine::internal
