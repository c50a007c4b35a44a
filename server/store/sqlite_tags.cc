#include "server/store/sqlite_tags.h"

#include <utility>

#include "server/status_macros.h"

namespace grove::store {
namespace {

constexpr int64_t kMostRecentTags = 8192;
constexpr char kAfterEveryTag[] = "\xff";

const Database::Statement& WithTag(const Database::Statement& statement, int parameter,
                                   const std::string& tag) {
  sqlite3_bind_blob64(statement.get(), parameter, tag.data(), tag.size(), SQLITE_STATIC);
  return statement;
}

const Database::Statement& WithMark(const Database::Statement& statement, const std::string& tag,
                                    HistoryPosition position) {
  sqlite3_bind_int64(statement.get(), 2, static_cast<int64_t>(position));
  return WithTag(statement, 1, tag);
}

}  // namespace

absl::Status SqliteTags::Prepare() {
  const std::initializer_list<std::pair<Database::Statement*, const char*>> statements = {
      {&add_, "INSERT OR IGNORE INTO recent_tags VALUES (?1, ?2)"},
      {&remove_recent_, "DELETE FROM recent_tags WHERE tag = ?1 AND position = ?2"},
      {&remove_, "DELETE FROM history_tags WHERE tag = ?1 AND position = ?2"},
      {&up_,
       "SELECT position FROM recent_tags WHERE tag = ?1 AND position >= ?2 UNION ALL "
       "SELECT position FROM history_tags WHERE tag = ?1 AND position >= ?2 ORDER BY 1 LIMIT 1"},
      {&down_,
       "SELECT position FROM recent_tags WHERE tag = ?1 AND position <= ?2 UNION ALL "
       "SELECT position FROM history_tags WHERE tag = ?1 AND position <= ?2 "
       "ORDER BY 1 DESC LIMIT 1"},
      {&turn_ends_, "SELECT tag FROM recent_tags WHERE tag > ?1 ORDER BY 1 LIMIT 1 OFFSET 255"},
      {&copy_,
       "INSERT OR IGNORE INTO history_tags SELECT * FROM recent_tags WHERE tag > ?1 AND tag <= ?2"},
      {&drop_, "DELETE FROM recent_tags WHERE tag > ?1 AND tag <= ?2"}};
  for (const auto& [statement, sql] : statements) {
    GROVE_ASSIGN_OR_RETURN(*statement, database_.Prepare(sql));
  }
  return absl::OkStatus();
}

absl::Status SqliteTags::Add(const std::string& tag, HistoryPosition position) {
  if (!recent_) {
    GROVE_ASSIGN_OR_RETURN(recent_, database_.Number("SELECT count(*) FROM recent_tags"));
  }
  GROVE_RETURN_IF_ERROR(database_.Run(WithMark(add_, tag, position)));
  return ++*recent_ > kMostRecentTags ? MoveSome() : absl::OkStatus();
}

absl::Status SqliteTags::Remove(const std::string& tag, HistoryPosition position) {
  GROVE_RETURN_IF_ERROR(database_.Run(WithMark(remove_recent_, tag, position)));
  if (recent_) *recent_ -= sqlite3_changes(database_.handle());
  return database_.Run(WithMark(remove_, tag, position));
}

absl::StatusOr<HistoryPosition> SqliteTags::Seek(const std::string& tag, HistoryPosition from,
                                                 HistoryRows::Direction direction) {
  sqlite3_stmt* seek =
      WithMark(direction == HistoryRows::Direction::kUp ? up_ : down_, tag, from).get();
  const HistoryPosition found =
      sqlite3_step(seek) == SQLITE_ROW ? sqlite3_column_int64(seek, 0) : 0;
  if (sqlite3_reset(seek) != SQLITE_OK) return database_.Failure();
  return found;
}

absl::Status SqliteTags::MoveSome() {
  const bool ends_round = sqlite3_step(WithTag(turn_ends_, 1, last_moved_).get()) != SQLITE_ROW;
  const std::string last(ends_round ? kAfterEveryTag : Column(turn_ends_, 0));
  if (sqlite3_reset(turn_ends_.get()) != SQLITE_OK) return database_.Failure();
  for (const Database::Statement* statement : {&copy_, &drop_}) {
    GROVE_RETURN_IF_ERROR(database_.Run(WithTag(WithTag(*statement, 1, last_moved_), 2, last)));
  }
  *recent_ -= sqlite3_changes(database_.handle());
  last_moved_ = ends_round ? "" : last;
  if (ends_round) recent_.reset();
  return absl::OkStatus();
}

}  // namespace grove::store
