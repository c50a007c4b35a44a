#include "server/store/move/common.h"

#include <fmt/format.h>

#include <fstream>
#include <random>
#include <thread>

#include "server/status_macros.h"
#include "server/store/files.h"
#include "server/store/postgres/schema.h"

namespace grove::store::moving {
namespace {

// How long to watch, and what changes while any server lives.
constexpr char kPulse[] =
    "SELECT max(lease_ms), string_agg(id || ' ' || beat, ' ' ORDER BY id),"
    " string_agg(address, ', ' ORDER BY id) FROM grove.servers";

std::string Counted(size_t count, const char* one, const char* many) {
  return fmt::format("{} {}", count, count == 1 ? one : many);
}

}  // namespace

absl::StatusOr<std::unique_ptr<Session>> Session::For(const std::string& url) {
  GROVE_ASSIGN_OR_RETURN(postgres::Url parsed, postgres::Url::Parse(url));
  return std::make_unique<Session>(std::make_shared<postgres::Dialer>(std::move(parsed)));
}

absl::StatusOr<bool> Session::IsMarked(const char* column, const std::string& id) {
  GROVE_ASSIGN_OR_RETURN(const postgres::Answer mark,
                         Query(fmt::format("SELECT {} FROM grove.format", column)));
  return mark.Bytes(0) == id;
}

absl::Status Session::Begin() {
  GROVE_ASSIGN_OR_RETURN(const postgres::Answer before, Query(kPulse));
  const auto check_stillness = [&]() -> absl::Status {
    GROVE_ASSIGN_OR_RETURN(const postgres::Answer now, Query(kPulse));
    if (!now.Bytes(1) || now.Bytes(1) == before.Bytes(1)) return absl::OkStatus();
    return absl::FailedPreconditionError(
        fmt::format("a grove-server is using {}: stop them all first ({})", Describe(),
                    now.Bytes(2).value_or("")));
  };
  // Without a lock, which would cost a living server its lease.
  const postgres::Deadline lease(std::chrono::milliseconds(before.Number(0)));
  while (lease.milliseconds_left() > 0) {
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
    GROVE_RETURN_IF_ERROR(check_stillness());
  }
  GROVE_RETURN_IF_ERROR(
      connection_.Execute("BEGIN; SET LOCAL idle_in_transaction_session_timeout = 0;"
                          "LOCK grove.servers, grove.fleets IN EXCLUSIVE MODE",
                          postgres::Deadline(kPatience)));
  GROVE_RETURN_IF_ERROR(postgres::CheckSchema(connection_, postgres::Deadline(kPatience)));
  GROVE_RETURN_IF_ERROR(check_stillness());
  return Query("DELETE FROM grove.servers").status();
}

absl::Status Session::Finish(const char* column, const std::filesystem::path& mark) {
  std::random_device random;
  const std::string id = fmt::format("{:016x}", std::uniform_int_distribution<uint64_t>()(random));
  GROVE_RETURN_IF_ERROR(
      Query(fmt::format("UPDATE grove.format SET {} = $1", column), postgres::Arguments().Bytes(id))
          .status());
  GROVE_RETURN_IF_ERROR(WriteMark(mark, id, Describe()));
  const absl::Status committed = connection_.Execute("COMMIT", postgres::Deadline(kPatience));
  if (committed.ok()) return absl::OkStatus();
  return absl::UnavailableError(
      fmt::format("{}. The move may have happened: run the same command again to finish it",
                  std::string(committed.message())));
}

absl::StatusOr<postgres::Answer> Session::Query(const std::string& sql,
                                                const postgres::Arguments& arguments) {
  return connection_.Query(sql, arguments, postgres::Deadline(kPatience));
}

std::string Session::Describe() const {
  return "PostgreSQL at " + connection_.dialer().url().Describe();
}

absl::Status WriteMark(const std::filesystem::path& mark, const std::string& id,
                       const std::string& database) {
  if (!(std::ofstream(mark) << id << '\n' << database << std::endl)) {
    return FileError("write", mark);
  }
  GROVE_RETURN_IF_ERROR(Sync(mark));
  return Sync(mark.parent_path());
}

std::string IdInMark(const std::filesystem::path& mark) {
  std::string id;
  std::ifstream file(mark);
  std::getline(file, id);
  return id;
}

std::string Tally::ToString() const {
  return fmt::format("{}, {} and {} of history", Counted(fleets, "fleet", "fleets"),
                     Counted(trees, "tree", "trees"), Counted(entries, "entry", "entries"));
}

absl::StatusOr<stored::HistoryEntry> ParseEntry(HistoryPosition position, std::string_view row) {
  stored::HistoryEntry entry;
  if (position == 0 || entry.ParseFromArray(row.data(), static_cast<int>(row.size()))) return entry;
  return absl::DataLossError(fmt::format("row {} of the history does not parse", position));
}

}  // namespace grove::store::moving
