#include "server/store/postgres/connection.h"

#include <fmt/format.h>
#include <poll.h>

#include <utility>

#include "server/status_macros.h"

namespace grove::store::postgres {
namespace {

using Code = absl::StatusCode;

// Whatever the defaults of the server, database or role are. Every row is found by its key, and a
// plan must not stop doing so because a table was empty when it was made. The keepalives give the
// connections of a machine that has vanished back.
constexpr char kSessionSettings[] = R"(
  SET synchronous_commit = on;
  SET default_transaction_isolation = 'read committed';
  SET client_min_messages = warning;
  SET search_path = pg_catalog;
  SET lock_timeout = 0;
  SET idle_in_transaction_session_timeout = '5min';
  SET plan_cache_mode = force_generic_plan;
  SET enable_seqscan = off;
  SET enable_bitmapscan = off;
  SET enable_sort = off;
  SET jit = off;
  SET tcp_keepalives_idle = 10;
  SET tcp_keepalives_interval = 5;
  SET tcp_keepalives_count = 4;)";

constexpr std::chrono::seconds kLongestIdle(30);

std::string_view FieldOf(const PGresult* result, int field) {
  const char* text = PQresultErrorField(result, field);
  return text != nullptr ? text : "";
}

Code CodeOf(std::string_view state) {
  if (state == "GR001") return Code::kFailedPrecondition;
  if (state == "GR002") return Code::kAborted;
  if (state == "GR003") return Code::kDataLoss;
  return state == "42501" ? Code::kPermissionDenied : Code::kUnavailable;
}

// A commit whose wait for the standby is cancelled succeeds, with nothing but a warning.
void NoteWarning(void* standby_was_skipped, const PGresult* warning) {
  if (FieldOf(warning, PG_DIAG_SOURCE_FUNCTION) == "SyncRepWaitForLSN") {
    *static_cast<bool*>(standby_was_skipped) = true;
  }
}

}  // namespace

std::string Placeholders(const Arguments& arguments) {
  std::string text;
  for (size_t i = 1; i <= arguments.values().size(); ++i) {
    text += (i == 1 ? "$" : ",$") + std::to_string(i);
  }
  return text;
}

absl::StatusOr<Answer> Connection::Query(const std::string& sql, const Arguments& arguments,
                                         const Deadline& deadline) {
  GROVE_RETURN_IF_ERROR(MakeReady(deadline));
  std::vector<const char*> values;
  std::vector<int> lengths;
  for (const std::optional<std::string>& value : arguments.values()) {
    values.push_back(value ? value->data() : nullptr);
    lengths.push_back(value ? static_cast<int>(value->size()) : 0);
  }
  constexpr int kBinary = 1;
  const std::vector<int> formats(values.size(), kBinary);
  if (!PQsendQueryParams(handle(), sql.c_str(), static_cast<int>(values.size()), nullptr,
                         values.data(), lengths.data(), formats.data(), kBinary)) {
    return Fail(Code::kUnavailable, PQerrorMessage(handle()));
  }
  return Await(deadline);
}

absl::StatusOr<Answer> Connection::Call(std::string_view procedure, const Arguments& arguments,
                                        const Deadline& deadline) {
  return Query(fmt::format("CALL grove.{}({})", procedure, Placeholders(arguments)), arguments,
               deadline);
}

absl::Status Connection::Execute(const std::string& sql, const Deadline& deadline) {
  GROVE_RETURN_IF_ERROR(MakeReady(deadline));
  return Run(sql, deadline);
}

absl::Status Connection::MakeReady(const Deadline& deadline) {
  std::string settings;
  if (handle() == nullptr || IsStale()) {
    line_ = {};
    GROVE_ASSIGN_OR_RETURN(line_, dialer_->Dial(deadline));
    PQsetnonblocking(handle(), 1);
    PQsetNoticeReceiver(handle(), NoteWarning, &standby_was_skipped_);
    settings = kSessionSettings;
  } else if (deadline.budget == statement_timeout_) {
    return absl::OkStatus();
  }
  // Or each statement that was given up while it waited would keep one of the server's connections.
  statement_timeout_ = deadline.budget;
  return Run(fmt::format("{} SET statement_timeout = {}", settings, deadline.budget.count()),
             deadline);
}

// An idle server speaks only to say goodbye.
bool Connection::IsStale() const {
  if (PQtransactionStatus(handle()) != PQTRANS_IDLE) return false;
  pollfd socket = {PQsocket(handle()), POLLIN};
  return line_.host != dialer_->primary() || poll(&socket, 1, 0) > 0;
}

absl::Status Connection::Run(const std::string& sql, const Deadline& deadline) {
  if (!PQsendQuery(handle(), sql.c_str())) {
    return Fail(Code::kUnavailable, PQerrorMessage(handle()));
  }
  return Await(deadline).status();
}

absl::StatusOr<Answer> Connection::Await(const Deadline& deadline) {
  Answer last(nullptr);
  while (true) {
    const int unsent = PQflush(handle());
    if (unsent < 0) return Fail(Code::kUnavailable, PQerrorMessage(handle()));
    if (PQisBusy(handle())) {
      pollfd socket = {PQsocket(handle()), static_cast<int16_t>(POLLIN | (unsent ? POLLOUT : 0))};
      const int left = deadline.milliseconds_left();
      if (poll(&socket, 1, left) == 0 && left == 0) break;
      if (!PQconsumeInput(handle())) return Fail(Code::kUnavailable, PQerrorMessage(handle()));
      if (left == 0 && PQisBusy(handle())) break;
      continue;
    }
    if (standby_was_skipped_) break;
    PGresult* result = PQgetResult(handle());
    if (result == nullptr) return last;
    last = Answer(result);
    if (PQresultStatus(result) != PGRES_FATAL_ERROR) continue;
    const std::string_view state = FieldOf(result, PG_DIAG_SQLSTATE);
    if (CodeOf(state) == Code::kDataLoss) dialer_->Distrust(line_.host);
    return Fail(CodeOf(state), state.empty() ? PQresultErrorMessage(result)
                                             : FieldOf(result, PG_DIAG_MESSAGE_PRIMARY));
  }
  dialer_->Distrust(line_.host);
  return Fail(Code::kUnavailable,
              standby_was_skipped_
                  ? "the synchronous standby has not confirmed a commit"
                  : fmt::format("no answer within {} ms", deadline.budget.count()));
}

absl::Status Connection::Fail(Code code, std::string_view cause) {
  absl::Status status = dialer_->Error(code, cause);
  line_ = {};
  standby_was_skipped_ = false;
  return status;
}

std::unique_ptr<Connection> Pool::Take() {
  const std::lock_guard lock(mutex_);
  if (idle_.empty()) return std::make_unique<Connection>(dialer_);
  std::unique_ptr<Connection> connection = std::move(idle_.back().connection);
  idle_.pop_back();
  idle_.remove_if([](const Idle& idle) { return idle.kept_until.milliseconds_left() == 0; });
  return connection;
}

void Pool::Return(std::unique_ptr<Connection> connection) {
  const std::lock_guard lock(mutex_);
  idle_.push_back({std::move(connection), Deadline(kLongestIdle)});
}

}  // namespace grove::store::postgres
