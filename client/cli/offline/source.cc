#include "client/cli/offline/source.h"

#include <array>
#include <cerrno>
#include <cstring>
#include <deque>
#include <filesystem>
#include <fstream>

#include "client/cli/offline/commands.h"
#include "client/cli/offline/folder.h"
#include "grove/engine/bounds.h"
#include "grove/engine/internal/text.h"
#include "grove/engine/xml/includes.h"

namespace grove::cli {

namespace fs = std::filesystem;
using engine::internal::Cat;
using engine::internal::IncludedName;

absl::StatusOr<std::string> ReadWholeFile(const std::string& path, size_t most_bytes) {
  std::ifstream file(path, std::ios::binary);
  std::string content;
  std::array<char, 1 << 16> block{};
  while (file && content.size() <= most_bytes) {
    file.read(block.data(), block.size());
    content.append(block.data(), file.gcount());
  }
  if (content.size() > most_bytes) {
    return absl::InvalidArgumentError(Cat(path, ":1: error: the limit is ", most_bytes, " bytes"));
  }
  if (!file.eof())
    return absl::NotFoundError(Cat("cannot read ", path, ": ", std::strerror(errno)));
  return content;
}

namespace {

fs::path Absolute(const fs::path& path) {
  std::error_code error;
  return fs::absolute(path, error).lexically_normal();
}

// Files are named from the tree's own folder, so a server learns nothing of the disk above it.
class Gatherer {
 public:
  Gatherer(const fs::path& main, const FolderIndex& index) : main_(Absolute(main)), index_(index) {}

  // Reads `path`, and whatever it includes.
  absl::Status Add(const fs::path& path) {
    std::deque<std::pair<std::string, fs::path>> unread = {{NameOf(path), path}};
    for (; !unread.empty() && !full(); unread.pop_front()) {
      const auto& [name, file] = unread.front();
      if (files_.contains(name)) continue;
      absl::StatusOr<std::string> text = ReadWholeFile(file, engine::kMaxSourceBytes);
      if (!text.ok()) return text.status();
      bytes_ += text->size();
      Outline outline = engine::internal::ReadOutline(*text);
      files_.emplace(name, *std::move(text));
      for (const Outline::Include& include : outline.includes) {
        if (auto included = Locate(name, file, include)) unread.push_back(*std::move(included));
      }
      all_.trees.merge(outline.trees);
      all_.templates.merge(outline.templates);
      all_.subtrees_used.merge(outline.subtrees_used);
      all_.nodes_used.merge(outline.nodes_used);
    }
    return absl::OkStatus();
  }

  // Takes from the folders the models, and each tree and template that is used but not defined.
  absl::Status AddWhatIsMissing() {
    absl::Status status;
    for (const fs::path& file : index_.ModelFiles(main_)) status.Update(Add(file));
    for (size_t known = 0; status.ok() && known < files_.size();) {
      known = files_.size();
      status.Update(AddDefinitions(std::exchange(all_.subtrees_used, {}), &Outline::trees));
      status.Update(AddDefinitions(std::exchange(all_.nodes_used, {}), &Outline::templates));
    }
    return status;
  }

  engine::Source Take(const std::string& main_tree) && {
    engine::Source source{
        .name = NameOf(main_), .main_tree = main_tree, .files = std::move(files_)};
    source.xml = std::move(source.files.extract(source.name).mapped());
    return source;
  }

 private:
  using Outline = engine::internal::Outline;

  // Just past a limit is far enough for the compiler to report it.
  bool full() const {
    return bytes_ > engine::kMaxSourceBytes || files_.size() > engine::kMaxFiles;
  }

  std::string NameOf(const fs::path& path) const {
    return Absolute(path).lexically_relative(main_.parent_path());
  }

  // The name by which the compiler will look for it, and its path.
  std::optional<std::pair<std::string, fs::path>> Locate(const std::string& from_name,
                                                         const fs::path& from,
                                                         const Outline::Include& include) const {
    if (const auto file = include.package.empty()
                              ? std::nullopt
                              : index_.FindInPackage(include.package, include.path)) {
      const std::string in_package = IncludedName("", Cat(include.package, "/", include.path));
      const std::string name = NameOf(*file);
      return std::pair(name.ends_with("/" + in_package) ? name : in_package, *file);
    }
    const fs::path file = IncludedName(Absolute(from).string(), include.path);
    std::error_code error;
    if (!fs::is_regular_file(file, error)) return std::nullopt;
    return std::pair(IncludedName(from_name, include.path), file);
  }

  absl::Status AddDefinitions(const std::set<std::string>& used,
                              std::set<std::string> Outline::*definitions) {
    absl::Status status;
    for (const std::string& id : used) {
      if ((all_.*definitions).contains(id)) continue;
      for (const fs::path& file : index_.Defining(definitions, id, main_)) status.Update(Add(file));
    }
    return status;
  }

  fs::path main_;
  const FolderIndex& index_;
  std::map<std::string, std::string> files_;
  Outline all_;
  size_t bytes_ = 0;
};

bool IsFolder(const std::string& path) {
  std::error_code error;
  return fs::is_directory(path, error);
}

}  // namespace

absl::StatusOr<SourceOnDisk> GatherSource(const std::vector<std::string>& files,
                                          const std::string& main_tree) {
  if (files.empty()) return absl::InvalidArgumentError("no file was given");
  FolderIndex index;
  absl::Status status;
  fs::path main = files.front();
  if (IsFolder(main)) {
    status = index.Add(Absolute(main));
    const absl::StatusOr<fs::path> found = status.ok() ? index.MainFile(main_tree) : status;
    if (!found.ok())
      return absl::Status(found.status().code(),
                          Cat(files.front(), ": ", std::string(found.status().message())));
    main /= found->lexically_relative(Absolute(main));
  }
  for (size_t i = 0; i < files.size(); ++i) {
    const fs::path path = Absolute(files[i]);
    if (path.extension() == ".btproj" || (i > 0 && IsFolder(path))) {
      status.Update(index.Add(IsFolder(path) ? path : path.parent_path()));
    }
  }
  Gatherer gatherer(main, index);
  status.Update(gatherer.Add(main));
  for (const std::string& path : files) {
    if (!IsFolder(path)) status.Update(gatherer.Add(path));
  }
  if (status.ok()) status = gatherer.AddWhatIsMissing();
  if (!status.ok()) return status;
  return SourceOnDisk{std::move(gatherer).Take(main_tree), main.lexically_normal()};
}

absl::StatusOr<engine::Source> ReadSource(const std::vector<std::string>& files,
                                          const std::string& main_tree) {
  absl::StatusOr<SourceOnDisk> gathered = GatherSource(files, main_tree);
  if (!gathered.ok()) return gathered.status();
  return std::move(gathered->source);
}

}  // namespace grove::cli
