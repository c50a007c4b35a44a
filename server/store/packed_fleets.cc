#include "server/store/packed_fleets.h"

#include <fmt/format.h>

#include <cstdio>
#include <fstream>

#include "server/status_macros.h"
#include "server/store/data_directory.h"
#include "server/store/format.h"

namespace grove::store {
namespace {

constexpr size_t kBytesPerPart = size_t{1} << 20;

absl::Status WriteParts(Database& database, const std::filesystem::path& fleets) {
  GROVE_ASSIGN_OR_RETURN(
      const Database::Statement parts,
      database.Prepare("SELECT name, value, checksum FROM packed_fleets ORDER BY rowid"));
  int step = SQLITE_OK;
  while ((step = sqlite3_step(parts.get())) == SQLITE_ROW) {
    const std::string name(Column(parts, 0));
    const std::string_view part = Column(parts, 1);
    if (!IsFleetName(name) || Checksum(name, part) != sqlite3_column_int64(parts.get(), 2)) {
      return database.Damaged("a row of `packed_fleets` fails its checksum");
    }
    const DataFiles files = {fleets / name};
    GROVE_RETURN_IF_ERROR(MakeDirectories(files.directory));
    if (!(std::ofstream(files.database, std::ios::app | std::ios::binary) << part).flush()) {
      return FileError("write", files.database);
    }
    if (part.size() == kBytesPerPart) continue;
    GROVE_RETURN_IF_ERROR(Sync(files.database));
    GROVE_RETURN_IF_ERROR(SyncWithAncestors(files.directory));
  }
  return step == SQLITE_DONE ? absl::OkStatus() : database.Failure();
}

}  // namespace

// The last part of a fleet is short, and may be empty.
absl::Status PackFleet(Database& backup, const std::string& name,
                       const std::filesystem::path& database) {
  GROVE_RETURN_IF_ERROR(
      backup.Execute("CREATE TABLE IF NOT EXISTS packed_fleets"
                     " (name TEXT NOT NULL, value BLOB NOT NULL, checksum INTEGER NOT NULL)"));
  GROVE_ASSIGN_OR_RETURN(const Database::Statement insert,
                         backup.Prepare("INSERT INTO packed_fleets VALUES (?1, ?2, ?3)"));
  std::string part(kBytesPerPart, '\0');
  for (std::ifstream file(database, std::ios::binary); !file.eof();) {
    if (!file.read(part.data(), kBytesPerPart) && !file.eof()) return FileError("read", database);
    GROVE_RETURN_IF_ERROR(
        PutRow(backup, insert, name, std::string_view(part).substr(0, file.gcount())));
  }
  return absl::OkStatus();
}

absl::Status UnpackFleets(Database& database, const DataFiles& files) {
  if (database.HasTable("packed_fleets")) {
    GROVE_ASSIGN_OR_RETURN(const std::vector<std::string> present, FleetsIn(files.directory));
    if (present.size() > 1) {
      return absl::FailedPreconditionError(
          fmt::format("{} is a backup with named fleets, and {} has others: restore a backup in an "
                      "empty directory",
                      files.database.string(), files.fleets.string()));
    }
    GROVE_RETURN_IF_ERROR(RemoveAll(files.unpacked_fleets));
    GROVE_RETURN_IF_ERROR(WriteParts(database, files.unpacked_fleets));
    GROVE_RETURN_IF_ERROR(database.Execute("DROP TABLE packed_fleets"));
  }
  if (!StampOf(files.unpacked_fleets)) return absl::OkStatus();
  if (rename(files.unpacked_fleets.c_str(), files.fleets.c_str()) != 0) {
    return FileError("create", files.fleets);
  }
  return Sync(files.directory);
}

}  // namespace grove::store
