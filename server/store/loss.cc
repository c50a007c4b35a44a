#include "server/store/loss.h"

#include <fmt/format.h>

#include <string>

#include "server/status_macros.h"
#include "server/store/log_damage.h"

namespace grove::store {
namespace {

constexpr int64_t kSmallestDatabaseBytes = 512;

// Removing those of `obstacles` that exist must let a server start.
absl::Status Lost(const std::string& what, const char* remainder,
                  std::initializer_list<std::filesystem::path> obstacles) {
  std::string names;
  for (const std::filesystem::path& path : obstacles) {
    if (StampOf(path)) names += " " + path.string();
  }
  return absl::DataLossError(
      fmt::format("{}. Robots that were paused or halted may move. Put the files back, or restore "
                  "a backup in an empty directory. To accept the loss and start with {}, remove:{}",
                  what, remainder, names));
}

}  // namespace

absl::Status CheckFilesForLoss(const DataFiles& files, const Receipt& receipt) {
  const std::string name = files.database.string();
  const auto nothing_left = [&](const std::string& what) {
    return Lost(what, "no state", {files.database, files.log, files.log_index, files.receipt});
  };
  const std::optional<Stamp> database = StampOf(files.database);
  const bool was_used = StampOf(files.receipt) || StampOf(files.log) || StampOf(files.log_index);
  if (!database) {
    if (!was_used) return absl::OkStatus();
    return nothing_left(name + " is missing beside its other files: every tree and Pause is lost");
  }
  // Release 0.1 makes its database in place, under a journal.
  const bool being_made = !was_used && StampOf(files.journal);
  if (database->bytes < kSmallestDatabaseBytes && !being_made) {
    return nothing_left(fmt::format("{} is damaged (cut to {} bytes): every tree and Pause is lost",
                                    name, database->bytes));
  }
  if (LogHidesCommits(files.log)) {
    return Lost(files.log.string() + " is damaged: the latest acknowledged commits are lost",
                "the older state in grove.db", {files.log, files.receipt});
  }
  // A log holds only the pages that changed, so over an older file it can look whole.
  if (receipt.checkpointed == 0 || StampOf(files.log).value_or(Stamp{}).bytes == 0) {
    return absl::OkStatus();
  }
  GROVE_ASSIGN_OR_RETURN(Database alone,
                         Database::Open(files.database, Database::Mode::kReadWithoutLog));
  GROVE_ASSIGN_OR_RETURN(const Position position, ReadPosition(alone));
  if (position.database_id == receipt.position.database_id &&
      position.commits >= receipt.checkpointed) {
    return absl::OkStatus();
  }
  return Lost(name +
                  " is damaged, or was replaced by a file that its log does not continue: "
                  "acknowledged commits are lost",
              "the state in grove.db", {files.log, files.receipt});
}

absl::Status CheckDatabaseForLoss(const DataFiles& files, const Receipt& receipt,
                                  Database& database) {
  const Position& expected = receipt.position;
  if (expected.commits == 0) return absl::OkStatus();
  GROVE_ASSIGN_OR_RETURN(const Position found, ReadPosition(database));
  if (found.commits != 0 && found.database_id != expected.database_id) {
    return Lost(database.path() + " was replaced by another database: what was here is lost",
                "that database", {files.receipt});
  }
  if (found.commits >= expected.commits) return absl::OkStatus();
  return Lost(fmt::format("{} has lost its last {} of {} commits: its log was damaged or removed, "
                          "or a file was replaced by an older one",
                          database.path(), expected.commits - found.commits, expected.commits),
              "the older state", {files.receipt});
}

}  // namespace grove::store
