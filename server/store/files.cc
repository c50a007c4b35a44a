#include "server/store/files.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

#include "server/status_macros.h"

namespace grove::store {

absl::StatusOr<File> File::Open(const std::filesystem::path& path, int flags) {
  File file;
  file.descriptor_ = open(path.c_str(), flags | O_CLOEXEC, 0644);
  if (file.descriptor_ < 0) return FileError("open", path);
  return file;
}

File::~File() {
  if (descriptor_ >= 0) close(descriptor_);
}

absl::Status FileError(std::string_view verb, const std::filesystem::path& path) {
  const std::string cause = std::generic_category().message(errno);
  return absl::UnavailableError(fmt::format("cannot {} {}: {}", verb, path.string(), cause));
}

absl::Status Sync(const std::filesystem::path& path) {
  GROVE_ASSIGN_OR_RETURN(const File file, File::Open(path, O_RDONLY));
  // EINVAL is from a file system that has no such call for directories.
  if (fsync(file.descriptor()) == 0 || errno == EINVAL) return absl::OkStatus();
  return FileError("sync", path);
}

absl::Status SyncWithAncestors(const std::filesystem::path& directory) {
  // An ancestor that cannot be read is not new.
  std::error_code error;
  for (auto path = std::filesystem::canonical(directory, error); path.has_relative_path();
       path = path.parent_path()) {
    Sync(path.parent_path()).IgnoreError();
  }
  return Sync(directory);
}

absl::Status MakeDirectories(const std::filesystem::path& directory) {
  std::error_code error;
  std::filesystem::create_directories(directory, error);
  if (!error) return absl::OkStatus();
  return absl::FailedPreconditionError(
      fmt::format("cannot create the data directory {}: {}", directory.string(), error.message()));
}

absl::Status RemoveAll(const std::filesystem::path& path) {
  std::error_code error;
  std::filesystem::remove_all(path, error);
  if (!error) return absl::OkStatus();
  return absl::UnavailableError(
      fmt::format("cannot remove {}: {}", path.string(), error.message()));
}

absl::StatusOr<File> LockDirectory(const std::filesystem::path& directory) {
  GROVE_ASSIGN_OR_RETURN(File lock, File::Open(directory, O_RDONLY | O_DIRECTORY));
  if (flock(lock.descriptor(), LOCK_EX | LOCK_NB) == 0) return lock;
  if (errno != EWOULDBLOCK) return FileError("lock", directory);
  return absl::FailedPreconditionError(fmt::format(
      "cannot use the data directory {}: another grove-server is using it", directory.string()));
}

std::optional<Stamp> StampOf(const std::filesystem::path& path) {
  struct stat file = {};
  if (stat(path.c_str(), &file) != 0) return std::nullopt;
  return Stamp{
      {file.st_dev, file.st_ino}, file.st_size, {file.st_mtim.tv_sec, file.st_mtim.tv_nsec}};
}

}  // namespace grove::store
