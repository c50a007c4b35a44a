#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace grove::engine::internal {

// The name of the file that `path` means when the file `from` includes it.
std::string IncludedName(std::string_view from, std::string_view path);
// The `path` of each <include> in a file; none if it does not parse.
std::vector<std::string> IncludePaths(std::string_view text);

}  // namespace grove::engine::internal
