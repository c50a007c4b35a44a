#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "grove/engine/xml/includes.h"

namespace grove::cli {

// The files beneath `folder` with one of these extensions, in order, less hidden ones.
absl::StatusOr<std::vector<std::filesystem::path>> ListFiles(
    const std::filesystem::path& folder, const std::vector<std::string>& extensions);

// What the XML files beneath some folders define. Paths are absolute.
class FolderIndex {
 public:
  using Path = std::filesystem::path;
  using Outline = engine::internal::Outline;

  absl::Status Add(const Path& folder);

  // The file that defines `main_tree` or, if that is empty, the only project or the only file with
  // a tree that no other uses.
  absl::StatusOr<Path> MainFile(const std::string& main_tree) const;
  // The files that hold only models or enums, and the projects that list `main`.
  std::vector<Path> ModelFiles(const Path& main) const;
  // The files nearest to `main` that have `id` among their `definitions`.
  std::vector<Path> Defining(std::set<std::string> Outline::*definitions, const std::string& id,
                             const Path& main) const;
  std::optional<Path> FindInPackage(const std::string& package, const std::string& path) const;

 private:
  std::map<Path, Outline> outlines_;
  std::multimap<std::string, Path> packages_;  // By the name in package.xml, and by the folder's.
};

}  // namespace grove::cli
