#pragma once

#include <list>
#include <memory>
#include <mutex>
#include <string>

#include "server/store/postgres/dialer.h"
#include "server/store/postgres/values.h"

namespace grove::store::postgres {

// A session with the primary, which is made when it is needed and ended by any error. One thread at
// a time may use it.
//
// An error is Unavailable unless the schema has raised it or a permission is lacking. The statement
// may then have taken effect, or do so later. OK means that it is as durable as the server can make
// it, on a synchronous standby too.
class Connection {
 public:
  explicit Connection(std::shared_ptr<Dialer> dialer) : dialer_(std::move(dialer)) {}
  Connection(const Connection&) = delete;

  // One statement.
  absl::StatusOr<Answer> Query(const std::string& sql, const Arguments& arguments,
                               const Deadline& deadline);
  // A procedure of the schema.
  absl::StatusOr<Answer> Call(std::string_view procedure, const Arguments& arguments,
                              const Deadline& deadline);
  // Any number of statements, in one message and, unless they say otherwise, one transaction.
  absl::Status Execute(const std::string& sql, const Deadline& deadline);

  const Dialer& dialer() const { return *dialer_; }

 private:
  absl::Status MakeReady(const Deadline& deadline);
  bool IsStale() const;
  absl::Status Run(const std::string& sql, const Deadline& deadline);
  absl::StatusOr<Answer> Await(const Deadline& deadline);
  absl::Status Fail(absl::StatusCode code, std::string_view cause);
  PGconn* handle() const { return line_.connection.get(); }

  const std::shared_ptr<Dialer> dialer_;
  Line line_;
  std::chrono::milliseconds statement_timeout_ = {};
  bool standby_was_skipped_ = false;
};

// Connections for short reads, so that there are only as many as read at once. Thread-safe.
class Pool {
 public:
  explicit Pool(std::shared_ptr<Dialer> dialer) : dialer_(std::move(dialer)) {}

  std::unique_ptr<Connection> Take();
  void Return(std::unique_ptr<Connection> connection);

  const std::shared_ptr<Dialer>& dialer() const { return dialer_; }

 private:
  struct Idle {
    std::unique_ptr<Connection> connection;
    Deadline kept_until;
  };

  const std::shared_ptr<Dialer> dialer_;
  std::mutex mutex_;
  std::list<Idle> idle_;  // The longest idle first.
};

// "$1,$2,…"
std::string Placeholders(const Arguments& arguments);

}  // namespace grove::store::postgres
