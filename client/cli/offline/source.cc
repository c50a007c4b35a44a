#include "client/cli/offline/source.h"

#include <array>
#include <cerrno>
#include <cstring>
#include <deque>
#include <filesystem>
#include <fstream>

#include "client/cli/offline/commands.h"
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

// Files are named from the tree's own folder, so a server learns nothing of the disk above it.
absl::StatusOr<engine::Source> ReadSource(const std::vector<std::string>& files,
                                          const std::string& main_tree) {
  if (files.empty()) return absl::InvalidArgumentError("no file was given");
  std::error_code error;
  const auto absolute = [&](const fs::path& path) {
    return fs::absolute(path, error).lexically_normal();
  };
  const fs::path folder = absolute(files.front()).parent_path();
  const auto name_of = [&](const fs::path& path) {
    return absolute(path).lexically_relative(folder).string();
  };

  engine::Source source{.name = name_of(files.front()), .main_tree = main_tree};
  std::deque<std::pair<std::string, std::string>> unread;  // Name and path.
  for (const std::string& path : files) unread.emplace_back(name_of(path), path);
  size_t bytes = 0;
  for (; !unread.empty(); unread.pop_front()) {
    const auto& [name, path] = unread.front();
    if (source.files.contains(name)) continue;
    // Just past a limit is far enough for the compiler to report it.
    if (bytes > engine::kMaxSourceBytes || source.files.size() > engine::kMaxFiles) break;
    absl::StatusOr<std::string> text = ReadWholeFile(path, engine::kMaxSourceBytes);
    if (!text.ok()) return text.status();
    bytes += text->size();
    for (const std::string& include : engine::internal::IncludePaths(*text)) {
      const std::string included = IncludedName(name, include);
      if (fs::is_regular_file(folder / included, error)) {
        unread.emplace_back(included, folder / included);
      }
    }
    source.files.emplace(name, *std::move(text));
  }
  source.xml = std::move(source.files.extract(source.name).mapped());
  return source;
}

}  // namespace grove::cli
