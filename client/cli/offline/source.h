#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "grove/engine/compile.h"

namespace grove::cli {

// The bytes of a file. Fails, naming the file, if it cannot be read or has more than `most_bytes`.
absl::StatusOr<std::string> ReadWholeFile(const std::string& path, size_t most_bytes);

struct SourceOnDisk {
  engine::Source source;
  std::filesystem::path main_file;  // The source's files are named from its folder.
};

// As ReadSource.
absl::StatusOr<SourceOnDisk> GatherSource(const std::vector<std::string>& files,
                                          const std::string& main_tree);

}  // namespace grove::cli
