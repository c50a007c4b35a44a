#include <fmt/format.h>
#include <unistd.h>

#include "server/status_macros.h"
#include "server/store/data_directory.h"
#include "server/store/files.h"
#include "server/store/format.h"
#include "server/store/move.h"
#include "server/store/move/common.h"
#include "server/store/postgres/fleet_store.h"
#include "server/store/postgres/rows.h"
#include "server/store/sqlite_history.h"

namespace grove::store {
namespace {

// Reads on connections of its own, while the move's session keeps writers out.
class Download {
 public:
  explicit Download(const postgres::Url& url)
      : pool_(std::make_shared<postgres::Pool>(std::make_shared<postgres::Dialer>(url))) {}

  absl::Status CopyFleet(const std::string& name, uint64_t epoch, const DataFiles& files) {
    GROVE_RETURN_IF_ERROR(MakeDirectories(files.directory));
    {
      GROVE_ASSIGN_OR_RETURN(Database target,
                             Database::Open(files.database, Database::Mode::kCreate));
      GROVE_RETURN_IF_ERROR(
          target.Execute("PRAGMA journal_mode = OFF; PRAGMA cache_size = -32768; BEGIN"));
      GROVE_RETURN_IF_ERROR(Migrate(target));
      const auto source = postgres::NewFleetStore(pool_, name, epoch, moving::kPatience);
      for (size_t table = 0; table < kTableNames.size(); ++table) {
        GROVE_RETURN_IF_ERROR(CopyTable(*source, static_cast<Table>(table), target));
      }
      GROVE_RETURN_IF_ERROR(CopyHistory({name}, target));
      GROVE_RETURN_IF_ERROR(target.Execute("COMMIT"));
    }
    ++tally_.fleets;
    GROVE_RETURN_IF_ERROR(Sync(files.database));
    return SyncWithAncestors(files.directory);
  }

  const moving::Tally& tally() const { return tally_; }

 private:
  absl::Status CopyTable(Store& source, Table table, Database& target) {
    GROVE_ASSIGN_OR_RETURN(const Database::Statement put, PreparePut(target, table));
    absl::Status written;  // A scan would call its error damage.
    const absl::Status scanned = source.Scan(table, [&](auto key, auto row) {
      tally_.trees += table == Table::kTrees ? 1 : 0;
      return written = PutRow(target, put, key, row);
    });
    return written.ok() ? scanned : written;
  }

  absl::Status CopyHistory(const postgres::Expectation& fleet, Database& target) {
    GROVE_ASSIGN_OR_RETURN(const auto rows, PrepareHistoryRows(target));
    postgres::Connection connection(pool_->dialer());
    for (std::optional<HistoryPosition> low = 0; low;) {
      postgres::Arguments arguments = fleet.BeginArguments(std::nullopt);
      postgres::Search{.low = *low, .most_entries = SIZE_MAX}.AppendTo(arguments);
      GROVE_ASSIGN_OR_RETURN(
          postgres::Answer answer,
          connection.Call("search", arguments, postgres::Deadline(moving::kPatience)));
      const postgres::Found found(std::move(answer));
      for (size_t i = 0; i < found.positions.size(); ++i) {
        GROVE_RETURN_IF_ERROR(CopyEntry(found.positions[i], *found.entries[i], *rows));
      }
      low = found.rest;
    }
    return absl::OkStatus();
  }

  absl::Status CopyEntry(HistoryPosition position, std::string_view sealed, HistoryRows& rows) {
    GROVE_ASSIGN_OR_RETURN(
        const std::string_view bytes,
        postgres::Unseal(*pool_->dialer(), "history", std::to_string(position), sealed));
    GROVE_ASSIGN_OR_RETURN(const stored::HistoryEntry entry, moving::ParseEntry(position, bytes));
    const std::string row(bytes);
    GROVE_RETURN_IF_ERROR(rows.Put(position, &row, entry.unix_ns()));
    if (position == 0) return absl::OkStatus();
    ++tally_.entries;
    for (const std::string& tag : TagsOf(entry)) {
      GROVE_RETURN_IF_ERROR(rows.SetTag(tag, position, true));
    }
    return absl::OkStatus();
  }

  const std::shared_ptr<postgres::Pool> pool_;
  moving::Tally tally_;
};

// Unless an earlier attempt has left what is there.
absl::Status CheckEmpty(const DataFiles& files) {
  if (StampOf(files.moving_in)) return absl::OkStatus();
  for (const auto& path : {files.database, files.log, files.receipt, files.fleets, files.moved}) {
    if (!StampOf(path)) continue;
    return absl::AlreadyExistsError(fmt::format(
        "{} exists, and a move never overwrites: use an empty directory", path.string()));
  }
  return absl::OkStatus();
}

absl::Status RemoveCopies(const DataFiles& files) {
  for (const auto& path : {files.database, files.fleets}) GROVE_RETURN_IF_ERROR(RemoveAll(path));
  return Sync(files.directory);
}

absl::StatusOr<std::string> CopyFleets(moving::Session& session, const DataFiles& files) {
  GROVE_RETURN_IF_ERROR(RemoveCopies(files));
  GROVE_ASSIGN_OR_RETURN(
      const postgres::Answer fleets,
      session.Query("SELECT array_agg(name), array_agg(epoch) FROM grove.fleets"));
  const std::vector<std::string> names = fleets.Texts(0);
  const std::vector<uint64_t> epochs = fleets.Numbers(1);
  Download download(session.connection().dialer().url());
  for (size_t i = 0; i < names.size(); ++i) {
    if (!IsFleetName(names[i])) {
      return absl::DataLossError(session.Describe() + " has a fleet whose name is not valid");
    }
    GROVE_RETURN_IF_ERROR(
        download.CopyFleet(names[i], epochs[i], {FleetDirectory(files.directory, names[i])}));
  }
  return download.tally().ToString();
}

// Returns what was copied.
absl::StatusOr<std::string> CopyOut(moving::Session& session, const DataFiles& files) {
  GROVE_RETURN_IF_ERROR(session.Begin());
  GROVE_RETURN_IF_ERROR(moving::WriteMark(files.moving_in, "", session.Describe()));
  absl::StatusOr<std::string> what = CopyFleets(session, files);
  if (what.ok()) {
    GROVE_RETURN_IF_ERROR(session.Finish("moved_out", files.moving_in));
  } else if (RemoveCopies(files).ok()) {
    unlink(files.moving_in.c_str());
  }
  return what;
}

}  // namespace

absl::StatusOr<std::string> MoveFromPostgres(const std::string& url,
                                             const std::filesystem::path& data_dir) {
  const DataFiles files = {data_dir};
  GROVE_ASSIGN_OR_RETURN(const auto session, moving::Session::For(url));
  GROVE_RETURN_IF_ERROR(MakeDirectories(data_dir));
  GROVE_ASSIGN_OR_RETURN(const File lock, LockDirectory(data_dir));
  GROVE_RETURN_IF_ERROR(CheckEmpty(files));
  GROVE_ASSIGN_OR_RETURN(const bool has_happened,
                         session->IsMarked("moved_out", moving::IdInMark(files.moving_in)));
  std::string what = "the state";
  if (!has_happened) {
    GROVE_ASSIGN_OR_RETURN(what, CopyOut(*session, files));
  }
  GROVE_RETURN_IF_ERROR(RemoveAll(files.moving_in));
  GROVE_RETURN_IF_ERROR(Sync(data_dir));
  return fmt::format("moved {} from {} to {}", what, session->Describe(), data_dir.string());
}

}  // namespace grove::store
