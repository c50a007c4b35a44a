#pragma once

#include <libpq-fe.h>

#include <atomic>
#include <chrono>
#include <future>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "server/store/postgres/url.h"

namespace grove::store::postgres {

struct Deadline {
  using Clock = std::chrono::steady_clock;

  explicit Deadline(std::chrono::milliseconds budget) : budget(budget), at(Clock::now() + budget) {}

  // Rounded up, and 0 once it has passed.
  int milliseconds_left() const;

  std::chrono::milliseconds budget;
  Clock::time_point at;
};

// A connection, and which of the URL's hosts it is to.
struct Line {
  struct Closer {
    void operator()(PGconn* connection) const { PQfinish(connection); }
  };

  std::unique_ptr<PGconn, Closer> connection;
  size_t host = 0;
};

// Finds the writable server among a URL's hosts. Thread-safe.
//
// libpq can do that too, but it waits for a name server without limit, and for each silent host in
// turn. Here a host has only a short start on the next.
class Dialer {
 public:
  explicit Dialer(Url url) : url_(std::move(url)), lookups_(url_.hosts.size()) {}

  absl::StatusOr<Line> Dial(const Deadline& deadline);
  // Makes it the last to be tried: it may be a primary that has been replaced.
  void Distrust(size_t host);
  // The host that the latest Dial found.
  size_t primary() const { return primary_; }

  // An error that names the database, on one line.
  absl::Status Error(absl::StatusCode code, std::string_view cause) const;
  const Url& url() const { return url_; }

 private:
  using Lookup = std::shared_future<absl::StatusOr<std::vector<std::string>>>;
  class Race;

  Lookup LookUp(size_t host);

  const Url url_;
  std::atomic<size_t> first_ = 0;
  std::atomic<size_t> primary_ = 0;
  std::mutex mutex_;
  std::vector<Lookup> lookups_;  // The latest of each host.
};

}  // namespace grove::store::postgres
