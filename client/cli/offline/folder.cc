#include "client/cli/offline/folder.h"

#include <tinyxml2.h>

#include <algorithm>

#include "client/cli/offline/source.h"
#include "grove/engine/bounds.h"
#include "grove/engine/internal/text.h"

namespace grove::cli {
namespace {

using engine::internal::Cat;
using engine::internal::Quote;
using Path = std::filesystem::path;

constexpr size_t kMostFolderEntries = 200'000;
constexpr size_t kMostFilesListed = 8;

// Less is nearer: the folders to go up from `main`, then those to go down.
std::pair<ptrdiff_t, ptrdiff_t> Remoteness(const Path& file, const Path& main) {
  const Path way = file.lexically_relative(main.parent_path());
  return {std::count(way.begin(), way.end(), ".."), std::distance(way.begin(), way.end())};
}

std::string PackageName(const std::string& manifest) {
  tinyxml2::XMLDocument document;
  document.Parse(manifest.data(), manifest.size());
  const tinyxml2::XMLElement* name = tinyxml2::XMLHandle(document)
                                         .FirstChildElement("package")
                                         .FirstChildElement("name")
                                         .ToElement();
  return name == nullptr || name->GetText() == nullptr
             ? ""
             : std::string(engine::internal::Trim(name->GetText()));
}

}  // namespace

absl::StatusOr<std::vector<Path>> ListFiles(const Path& folder,
                                            const std::vector<std::string>& extensions) {
  std::vector<Path> files;
  std::error_code error;
  size_t entries = 0;
  std::filesystem::recursive_directory_iterator entry(
      folder, std::filesystem::directory_options::skip_permission_denied, error);
  for (; !error && entry != end(entry); entry.increment(error)) {
    if (++entries > kMostFolderEntries) {
      return absl::InvalidArgumentError(Cat(folder.string(), " has more than ", kMostFolderEntries,
                                            " files; give a smaller folder"));
    }
    const Path& path = entry->path();
    std::error_code dangling;
    if (path.filename().string().starts_with('.')) {
      entry.disable_recursion_pending();
    } else if (std::count(extensions.begin(), extensions.end(), path.extension()) > 0 &&
               entry->is_regular_file(dangling)) {
      files.push_back(path.lexically_normal());
    }
  }
  if (error)
    return absl::NotFoundError(Cat("cannot read ", folder.string(), ": ", error.message()));
  std::sort(files.begin(), files.end());
  return files;
}

absl::Status FolderIndex::Add(const Path& folder) {
  const absl::StatusOr<std::vector<Path>> files = ListFiles(folder, {".xml", ".btproj"});
  if (!files.ok()) return files.status();
  std::set<Path> folders;
  for (const Path& file : *files) {
    const absl::StatusOr<std::string> text = ReadWholeFile(file, engine::kMaxSourceBytes);
    if (!text.ok()) continue;  // It is no part of a tree that could load.
    if (file.filename() == "package.xml") packages_.emplace(PackageName(*text), file.parent_path());
    outlines_[file] = engine::internal::ReadOutline(*text);
    for (Path above = file.parent_path(); above.has_filename(); above = above.parent_path())
      folders.insert(above);
  }
  for (const Path& named : folders) packages_.emplace(named.filename(), named);
  return absl::OkStatus();
}

absl::StatusOr<Path> FolderIndex::MainFile(const std::string& main_tree) const {
  std::set<std::string> used;
  std::vector<Path> found;
  for (const auto& [file, outline] : outlines_) {
    used.insert(outline.subtrees_used.begin(), outline.subtrees_used.end());
    if (main_tree.empty() ? file.extension() == ".btproj" : outline.trees.contains(main_tree))
      found.push_back(file);
  }
  if (found.empty() && main_tree.empty()) {
    const auto is_unused = [&](const std::string& id) { return !used.contains(id); };
    for (const auto& [file, outline] : outlines_) {
      if (std::any_of(outline.trees.begin(), outline.trees.end(), is_unused)) found.push_back(file);
    }
  }
  if (found.size() == 1) return found.front();
  if (found.empty()) {
    return absl::NotFoundError(
        Cat("no well-formed file in the folder defines ",
            main_tree.empty() ? "a tree that no other uses" : "the tree " + Quote(main_tree)));
  }
  std::string list;
  for (size_t i = 0; i < std::min(found.size(), kMostFilesListed); ++i)
    list += Cat(i == 0 ? "" : ", ", found[i].string());
  return absl::InvalidArgumentError(
      Cat("several files could be the main one; give it ahead of the folder",
          main_tree.empty() ? ", or use --main-tree" : "", ": ", list,
          found.size() > kMostFilesListed ? ", …" : ""));
}

std::vector<Path> FolderIndex::ModelFiles(const Path& main) const {
  std::vector<Path> found;
  for (const auto& [file, outline] : outlines_) {
    const auto lists_main = [&main, &from = file](const Outline::Include& include) {
      return engine::internal::IncludedName(from.string(), include.path) == main.string();
    };
    if (outline.has_models_or_enums && outline.trees.empty() &&
        (outline.includes.empty() ||
         std::any_of(outline.includes.begin(), outline.includes.end(), lists_main))) {
      found.push_back(file);
    }
  }
  return found;
}

std::vector<Path> FolderIndex::Defining(std::set<std::string> Outline::*definitions,
                                        const std::string& id, const Path& main) const {
  std::vector<Path> nearest;
  for (const auto& [file, outline] : outlines_) {
    if (!(outline.*definitions).contains(id)) continue;
    if (!nearest.empty() && Remoteness(file, main) < Remoteness(nearest.front(), main))
      nearest.clear();
    if (nearest.empty() || Remoteness(file, main) == Remoteness(nearest.front(), main))
      nearest.push_back(file);
  }
  return nearest;
}

std::optional<Path> FolderIndex::FindInPackage(const std::string& package,
                                               const std::string& path) const {
  for (auto [folder, last] = packages_.equal_range(package); folder != last; ++folder) {
    const Path file =
        engine::internal::IncludedName((folder->second / "package.xml").string(), path);
    std::error_code error;
    if (std::filesystem::is_regular_file(file, error)) return file;
  }
  return std::nullopt;
}

}  // namespace grove::cli
