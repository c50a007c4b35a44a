#pragma once

#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace grove::engine::internal {

// The name of the file that `path` means when the file `from` includes it.
std::string IncludedName(std::string_view from, std::string_view path);

// What a file defines and uses, for whoever gathers a tree's files.
struct Outline {
  struct Include {
    std::string path;
    std::string package;  // Its `ros_pkg`, if any.
  };
  std::vector<Include> includes;
  std::set<std::string> trees;
  std::set<std::string> templates;
  std::set<std::string> subtrees_used;
  std::set<std::string> nodes_used;
  bool has_models_or_enums = false;
};

// Empty if the file does not parse.
Outline ReadOutline(std::string_view text);

}  // namespace grove::engine::internal
