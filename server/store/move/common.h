#pragma once

#include <filesystem>
#include <memory>
#include <string>

#include "server/store/history.h"
#include "server/store/postgres/connection.h"

// What the moves in both directions share.
namespace grove::store::moving {

inline constexpr std::chrono::seconds kPatience(60);

// The database's side of a move: one transaction, which is undone unless Finish succeeds.
class Session {
 public:
  static absl::StatusOr<std::unique_ptr<Session>> For(const std::string& url);
  explicit Session(std::shared_ptr<postgres::Dialer> dialer) : connection_(std::move(dialer)) {}

  // The database is marked with the ID of a move in the column `moved_in` or `moved_out`.
  absl::StatusOr<bool> IsMarked(const char* column, const std::string& id);
  // Fails if a server is alive, which takes up to its lease to tell. Evicts the others, and keeps
  // new ones waiting.
  absl::Status Begin();
  // Writes the move's ID to `mark`, and only then marks the database with it and commits.
  absl::Status Finish(const char* column, const std::filesystem::path& mark);

  absl::StatusOr<postgres::Answer> Query(const std::string& sql,
                                         const postgres::Arguments& arguments = {});
  postgres::Connection& connection() { return connection_; }
  std::string Describe() const;

 private:
  postgres::Connection connection_;
};

// A mark holds the ID of a move, on a line of its own, and the database that it is with.
absl::Status WriteMark(const std::filesystem::path& mark, const std::string& id,
                       const std::string& database);
// Empty if there is none.
std::string IdInMark(const std::filesystem::path& mark);

struct Tally {
  // "2 fleets, 40 trees and 1234 entries of history"
  std::string ToString() const;

  size_t fleets = 0;
  size_t trees = 0;
  size_t entries = 0;
};

// At position 0, which is not an entry, the result is empty.
absl::StatusOr<stored::HistoryEntry> ParseEntry(HistoryPosition position, std::string_view row);

}  // namespace grove::store::moving
