#include <fmt/format.h>

#include <cstdio>

#include "server/status_macros.h"
#include "server/store/data_directory.h"
#include "server/store/loss.h"
#include "server/store/move.h"
#include "server/store/move/common.h"
#include "server/store/packed_fleets.h"
#include "server/store/postgres/rows.h"
#include "server/store/postgres/schema.h"
#include "server/store/sqlite_history.h"

namespace grove::store {
namespace {

// A server that was given nothing still stores its clock, which is kind 0, and the history's state.
constexpr char kHasState[] =
    "SELECT EXISTS (SELECT FROM grove.state WHERE kind <> 0)"
    " OR EXISTS (SELECT FROM grove.history WHERE place <> 0)";
// The epoch fences off an owner that is only frozen.
constexpr char kClear[] =
    "DELETE FROM grove.state; DELETE FROM grove.history;"
    "UPDATE grove.fleets SET owner = '', epoch = epoch + 1";
constexpr char kAddFleet[] =
    "INSERT INTO grove.fleets (name) VALUES ($1)"
    " ON CONFLICT (name) DO UPDATE SET attempt = 0 RETURNING id::bigint";

// In this release's format, within a transaction that the caller may commit to keep it so. The
// caller has locked the directory.
absl::StatusOr<Database> OpenSource(const DataFiles& files) {
  const Receipt receipt = ReadReceipt(files.receipt);
  GROVE_ASSIGN_OR_RETURN(Database database, Database::Open(files.database, Database::Mode::kWrite));
  GROVE_RETURN_IF_ERROR(CheckDatabaseForLoss(files, receipt, database));
  GROVE_RETURN_IF_ERROR(CheckFormat(database));
  GROVE_RETURN_IF_ERROR(UnpackFleets(database, files));
  GROVE_RETURN_IF_ERROR(database.Execute("BEGIN"));
  GROVE_RETURN_IF_ERROR(Migrate(database));
  return database;
}

absl::StatusOr<File> LockSource(const DataFiles& files) {
  GROVE_ASSIGN_OR_RETURN(File lock, LockDirectory(files.directory));
  GROVE_RETURN_IF_ERROR(CheckFilesForLoss(files, ReadReceipt(files.receipt)));
  return lock;
}

class Upload {
 public:
  explicit Upload(moving::Session& session) : session_(session) {}

  absl::Status CopyFleet(const std::string& name, Database& source) {
    GROVE_ASSIGN_OR_RETURN(const postgres::Answer added,
                           session_.Query(kAddFleet, postgres::Arguments().Bytes(name)));
    fleet_ = added.Number(0);
    ++tally_.fleets;
    for (size_t table = 0; table < kTableNames.size(); ++table) {
      GROVE_RETURN_IF_ERROR(CopyTable(source, static_cast<Table>(table)));
    }
    GROVE_RETURN_IF_ERROR(ScanHistory(source, std::bind_front(&Upload::CopyEntry, this)));
    return Flush();
  }

  absl::Status CopyNamedFleet(const std::string& name, const DataFiles& files) {
    GROVE_ASSIGN_OR_RETURN(const File lock, LockSource(files));
    if (!StampOf(files.database)) return absl::OkStatus();  // It was never made.
    GROVE_ASSIGN_OR_RETURN(Database source, OpenSource(files));
    return CopyFleet(name, source);
  }

  const moving::Tally& tally() const { return tally_; }

 private:
  absl::Status CopyTable(Database& source, Table table) {
    absl::Status sent;  // A scan would call its error damage.
    const absl::Status scanned = ScanTable(source, table, [&](auto key, auto row) {
      tally_.trees += table == Table::kTrees ? 1 : 0;
      writes_.PutState(table, key, postgres::Seal(key, row));
      return sent = FlushIfFull();
    });
    return sent.ok() ? scanned : sent;
  }

  absl::Status CopyEntry(HistoryPosition position, std::string_view row) {
    GROVE_ASSIGN_OR_RETURN(const stored::HistoryEntry entry, moving::ParseEntry(position, row));
    writes_.AddEntry(position, entry.unix_ns(), postgres::Seal(std::to_string(position), row));
    if (position == 0) return absl::OkStatus();
    ++tally_.entries;
    for (const std::string& tag : TagsOf(entry)) writes_.AddTag(tag, position);
    return FlushIfFull();
  }

  absl::Status FlushIfFull() {
    constexpr size_t kBytesPerWrite = size_t{1} << 20;
    return writes_.bytes() < kBytesPerWrite ? absl::OkStatus() : Flush();
  }

  absl::Status Flush() {
    postgres::Arguments arguments;
    std::exchange(writes_, {}).AppendTo(arguments.Number(fleet_));
    return session_
        .Query(fmt::format("SELECT grove.write({})", postgres::Placeholders(arguments)), arguments)
        .status();
  }

  moving::Session& session_;
  uint64_t fleet_ = 0;
  postgres::Writes writes_;
  moving::Tally tally_;
};

// Returns what was copied.
absl::StatusOr<std::string> CopyIn(const DataFiles& files, moving::Session& session) {
  GROVE_RETURN_IF_ERROR(session.Begin());
  GROVE_ASSIGN_OR_RETURN(const postgres::Answer has_state, session.Query(kHasState));
  if (has_state.Number(0) != 0) {
    return absl::AlreadyExistsError(fmt::format(
        "{} has state of its own, and a move never overwrites: use another database, or DROP "
        "SCHEMA grove CASCADE",
        session.Describe()));
  }
  GROVE_RETURN_IF_ERROR(
      session.connection().Execute(kClear, postgres::Deadline(moving::kPatience)));
  GROVE_ASSIGN_OR_RETURN(Database source, OpenSource(files));
  GROVE_ASSIGN_OR_RETURN(const std::vector<std::string> names, FleetsIn(files.directory));
  Upload upload(session);
  for (const std::string& name : names) {
    GROVE_RETURN_IF_ERROR(
        name == kDefaultFleet
            ? upload.CopyFleet(name, source)
            : upload.CopyNamedFleet(name, {FleetDirectory(files.directory, name)}));
  }
  // Release 0.1 knows no mark, but refuses the newer format.
  GROVE_RETURN_IF_ERROR(source.Execute("COMMIT"));
  GROVE_RETURN_IF_ERROR(session.Finish("moved_in", files.moving_out));
  return upload.tally().ToString();
}

}  // namespace

absl::StatusOr<std::string> MoveToPostgres(const std::filesystem::path& data_dir,
                                           const std::string& url) {
  const DataFiles files = {data_dir};
  GROVE_ASSIGN_OR_RETURN(const auto session, moving::Session::For(url));
  GROVE_ASSIGN_OR_RETURN(const File lock, LockSource(files));
  if (!StampOf(files.moving_out)) GROVE_RETURN_IF_ERROR(CheckNotMoved(files));
  if (!StampOf(files.database)) {
    return absl::NotFoundError(
        fmt::format("there is no database in {}: check --data-dir", data_dir.string()));
  }
  GROVE_RETURN_IF_ERROR(
      postgres::EnsureSchema(session->connection(), postgres::Deadline(moving::kPatience)));
  GROVE_ASSIGN_OR_RETURN(const bool has_happened,
                         session->IsMarked("moved_in", moving::IdInMark(files.moving_out)));
  std::string what = "the state";
  if (!has_happened) {
    GROVE_ASSIGN_OR_RETURN(what, CopyIn(files, *session));
  }
  if (rename(files.moving_out.c_str(), files.moved.c_str()) != 0) {
    return FileError("create", files.moved);
  }
  GROVE_RETURN_IF_ERROR(Sync(data_dir));
  return fmt::format("moved {} from {} to {}", what, data_dir.string(), session->Describe());
}

}  // namespace grove::store
