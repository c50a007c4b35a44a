#pragma once

#include <filesystem>

namespace grove::store {

// Whether SQLite would stop reading this write-ahead log ahead of a commit that was complete. A
// crash can spoil only the last transaction, so that takes damage. No one may be writing the log.
bool LogHidesCommits(const std::filesystem::path& log);

}  // namespace grove::store
