#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "grove/client/clock.h"
#include "grove/client/connection.h"
#include "grove/client/value.h"

namespace grove {

struct FeederOptions {
  // Required. Shown as the values' writer.
  std::string feeder_id;
  // Where readings go unless they say otherwise: at most one of the two.
  std::string tree_id;
  std::string selector;
  // Hears of each new problem, such as a lost connection or a refused reading, and gets OK each
  // time it connects. Called in order, on a thread that nothing else waits for. If unset, they go
  // to stderr.
  std::function<void(const absl::Status&)> on_status;
};

// Values that were read together, and are written together.
struct Reading {
  Values values;
  // How long after `taken_at` the values become unknown. If unset, they never do and are stored.
  std::optional<Duration> ttl;
  // For keys of `values`, what to take on expiry in place of unknown. Requires `ttl`.
  Values on_expiry;
  // When the sensor was read; now if unset.
  std::optional<Time> taken_at;
  // At most one of the two, in place of the feeder's own.
  std::string tree_id;
  std::string selector;
};

// Writes sensor values to trees. It connects and reconnects by itself. While the link is slow or
// down it keeps only the newest reading of each key. It never makes a value look newer than it is:
// stop calling Set, and the value expires. Thread-safe.
class Feeder {
 public:
  // The server need not be up. Fails only for options that cannot work.
  static absl::StatusOr<Feeder> Connect(const ConnectionOptions& connection, FeederOptions options);

  Feeder(Feeder&&) noexcept;
  Feeder& operator=(Feeder&&) noexcept;
  // If connected, gives unsent readings up to a second to arrive.
  ~Feeder();

  // These never block. They return InvalidArgument for a reading that can never be taken, or the
  // server's refusal if it has refused this feeder for good, as for a wrong token.
  absl::Status Set(const Values& values, Duration ttl);
  // The values never expire, so a dead sensor goes unnoticed: for settings, not for guards.
  absl::Status Set(const Values& values);
  absl::Status Send(const Reading& reading);

  // Waits until the server has taken every earlier reading. Returns the first reading that it has
  // refused since the last Flush or, after `timeout`, why it has not answered.
  absl::Status Flush(Duration timeout = std::chrono::seconds(5));

 private:
  class Impl;
  explicit Feeder(std::unique_ptr<Impl> impl);
  std::unique_ptr<Impl> impl_;
};

}  // namespace grove
