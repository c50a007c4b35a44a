#include "server/store/backup.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>

#include "absl/cleanup/cleanup.h"
#include "server/status_macros.h"
#include "server/store/data_directory.h"
#include "server/store/loss.h"
#include "server/store/packed_fleets.h"

namespace grove::store {
namespace {

void RemoveDraft(const std::filesystem::path& draft) {
  unlink(draft.c_str());
  unlink((draft.string() + "-journal").c_str());
}

absl::Status CopyDatabase(const DataFiles& files, const std::filesystem::path& draft) {
  const Receipt receipt = ReadReceipt(files.receipt);
  // A server that has the directory made these checks when it started.
  if (const absl::StatusOr<File> lock = LockDirectory(files.directory); lock.ok()) {
    GROVE_RETURN_IF_ERROR(CheckFilesForLoss(files, receipt));
  }
  if (StampOf(files.database).value_or(Stamp{}).bytes == 0) {
    GROVE_RETURN_IF_ERROR(CheckFilesForLoss(files, receipt));
    return absl::NotFoundError(
        fmt::format("there is no database in {}: check --data-dir", files.directory.string()));
  }
  GROVE_ASSIGN_OR_RETURN(Database source, Database::Open(files.database, Database::Mode::kRead));
  GROVE_RETURN_IF_ERROR(CheckFormat(source));
  GROVE_RETURN_IF_ERROR(CheckDatabaseForLoss(files, receipt, source));
  GROVE_RETURN_IF_ERROR(CheckRows(source));
  // One read transaction. SQLite's backup API would begin again at each of the server's commits.
  GROVE_ASSIGN_OR_RETURN(const Database::Statement vacuum, source.Prepare("VACUUM INTO ?1"));
  sqlite3_bind_text(vacuum.get(), 1, draft.c_str(), -1, SQLITE_STATIC);
  if (sqlite3_step(vacuum.get()) == SQLITE_DONE) return absl::OkStatus();
  return absl::UnavailableError(fmt::format("cannot copy {} to {}: {}", source.path(),
                                            draft.string(), sqlite3_errmsg(source.handle())));
}

absl::Status PackNamedFleets(const DataFiles& files, const std::filesystem::path& draft) {
  if (StampOf(files.unpacked_fleets)) {
    return absl::FailedPreconditionError(fmt::format(
        "a backup is being restored in {}: let a server start there", files.directory.string()));
  }
  GROVE_ASSIGN_OR_RETURN(const std::vector<std::string> names, FleetsIn(files.directory));
  GROVE_ASSIGN_OR_RETURN(Database backup, Database::Open(draft, Database::Mode::kWrite));
  GROVE_RETURN_IF_ERROR(backup.Execute("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF"));
  const std::filesystem::path copy = draft.string() + "-fleet";
  for (const std::string& name : names) {
    if (name == kDefaultFleet) continue;
    const absl::Cleanup remove_copy = [&] { RemoveDraft(copy); };
    absl::Status copied = CopyDatabase({FleetDirectory(files.directory, name)}, copy);
    if (absl::IsNotFound(copied)) continue;  // It is only being made.
    if (!copied.ok()) return copied;
    GROVE_RETURN_IF_ERROR(PackFleet(backup, name, copy));
  }
  return absl::OkStatus();
}

bool RenameWithoutReplacing(const char* from, const char* to) {
  if (renameat2(AT_FDCWD, from, AT_FDCWD, to, RENAME_NOREPLACE) == 0) return true;
  return errno == EINVAL && link(from, to) == 0;  // NFS has only the second, and FAT the first.
}

}  // namespace

absl::Status BackUp(const std::filesystem::path& directory,
                    const std::filesystem::path& destination) {
  if (StampOf(destination)) {
    return absl::AlreadyExistsError(
        fmt::format("{} exists, and a backup never overwrites", destination.string()));
  }
  // With "./" in front, SQLite cannot take it for a URI.
  const std::filesystem::path draft =
      std::filesystem::path(".") / fmt::format("{}.partial-{}", destination.string(), getpid());
  GROVE_RETURN_IF_ERROR(File::Open(draft, O_WRONLY | O_CREAT | O_EXCL).status());
  const absl::Cleanup remove_draft = [&] { RemoveDraft(draft); };
  const DataFiles files = {directory};
  GROVE_RETURN_IF_ERROR(CheckNotMoved(files));
  GROVE_RETURN_IF_ERROR(CopyDatabase(files, draft));
  GROVE_RETURN_IF_ERROR(PackNamedFleets(files, draft));
  GROVE_RETURN_IF_ERROR(Sync(draft));
  if (!RenameWithoutReplacing(draft.c_str(), destination.c_str())) {
    return FileError("create", destination);
  }
  return Sync(draft.parent_path());
}

}  // namespace grove::store
