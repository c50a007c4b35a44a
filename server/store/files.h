#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string_view>
#include <utility>

#include "absl/status/statusor.h"

namespace grove::store {

// The files of a data directory.
struct DataFiles {
  std::filesystem::path directory;
  std::filesystem::path database = directory / "grove.db";
  std::filesystem::path log = directory / "grove.db-wal";
  std::filesystem::path log_index = directory / "grove.db-shm";
  std::filesystem::path journal = directory / "grove.db-journal";
  std::filesystem::path receipt = directory / "grove.receipt";
  std::filesystem::path fleets = directory / "fleets";
  std::filesystem::path unpacked_fleets = directory / "fleets.new";
  // The marks of a move, with any of which the directory is not served.
  std::filesystem::path moving_in = directory / "grove.moving-in";
  std::filesystem::path moving_out = directory / "grove.moving-out";
  std::filesystem::path moved = directory / "grove.moved";
};

// An open file or directory. Closing one drops the locks that this process's SQLite has on it.
class File {
 public:
  // With the flags of open(2).
  static absl::StatusOr<File> Open(const std::filesystem::path& path, int flags);

  File() = default;
  File(File&& other) noexcept : descriptor_(std::exchange(other.descriptor_, -1)) {}
  File& operator=(File&& other) noexcept {
    std::swap(descriptor_, other.descriptor_);
    return *this;
  }
  ~File();

  int descriptor() const { return descriptor_; }

 private:
  int descriptor_ = -1;
};

// "cannot VERB PATH", with errno's text.
absl::Status FileError(std::string_view verb, const std::filesystem::path& path);

// After OK, a file's content or a directory's names survive a power cut.
absl::Status Sync(const std::filesystem::path& path);

// For a directory that may be new.
absl::Status SyncWithAncestors(const std::filesystem::path& directory);

absl::Status MakeDirectories(const std::filesystem::path& directory);
absl::Status RemoveAll(const std::filesystem::path& path);

// Keeps other servers out while the result lives. It leaves the database free for a backup to read.
absl::StatusOr<File> LockDirectory(const std::filesystem::path& directory);

// Differs once the file at a path has been replaced or written to.
struct Stamp {
  bool operator==(const Stamp&) const = default;

  std::pair<uint64_t, uint64_t> identity;  // Device and inode.
  int64_t bytes = 0;
  std::pair<int64_t, int64_t> written;
};
// Empty if there is no such file.
std::optional<Stamp> StampOf(const std::filesystem::path& path);

}  // namespace grove::store
