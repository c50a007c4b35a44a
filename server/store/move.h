#pragma once

#include <filesystem>
#include <string>

#include "absl/status/statusor.h"

// Moves every fleet between a data directory and PostgreSQL, with its history and the positions in
// it, in bounded memory. The result is a summary on one line.
//
// They refuse a target that has state, and either side if a server is using it. The source keeps
// its rows, but is marked so that no server serves them. At no moment can both sides be served. A
// move that is cut short at its very end leaves the directory unserved until it is run again.
namespace grove::store {

absl::StatusOr<std::string> MoveToPostgres(const std::filesystem::path& data_dir,
                                           const std::string& url);
absl::StatusOr<std::string> MoveFromPostgres(const std::string& url,
                                             const std::filesystem::path& data_dir);

}  // namespace grove::store
