#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "server/fleet/base/limits.h"
#include "server/fleet/base/types.h"

namespace grove::fleet {

// A client that writes values.
struct Writer {
  // Each token has an allowance of its own in a tree, and its feeders another, so that a robot that
  // fills its own cannot keep a site's alarm out.
  bool SharesAllowanceWith(const Writer& other) const {
    return feeder == other.feeder && token == other.token;
  }

  std::string name;
  bool feeder = false;
  std::string token;  // Its name, not the secret.
};

// Where a value came from, and on what terms.
struct Provenance {
  enum class Expiry : uint8_t {
    kAhead,    // `expires` has not been acted on.
    kLapsed,   // It has.
    kAwaited,  // The value was lost in a restart, and its feeder has until `expires` to come back.
  };

  bool has_ttl() const { return expires != kNever; }
  bool awaited() const { return expiry == Expiry::kAwaited; }

  Time written;
  Time expires = kNever;
  std::shared_ptr<const Writer> writer;  // Null if a node wrote it.
  [[no_unique_address]] std::optional<Value> on_expiry;
  NodeId node = kNoNode;
  Expiry expiry = Expiry::kAhead;
  bool seeded = false;  // A client has written this key, if not this value.
};

struct Write {
  size_t bytes() const {
    return value.byte_size() + (provenance.on_expiry ? provenance.on_expiry->byte_size() : 0);
  }

  std::string key;
  Value value;
  Provenance provenance;
};
using Writes = std::vector<Write>;

// Both must be sorted by key.
absl::StatusOr<Writes> MakeWrites(PortValues&& values, const PortValues& on_expiry,
                                  const Provenance& provenance);

// Values that have no ttl.
Writes WritesOf(const PortValues& values, const std::shared_ptr<const Writer>& writer, Time now);

// `given` takes the place of what is `kept`, but never of what a sensor says.
Writes CarryOver(Writes kept, const Writes& given);

// Lays `newer` over `writes`, and checks that what `writer` then has there would fit a blackboard.
absl::Status MergeWrites(Writes& writes, const Writes& newer, const Writer& writer,
                         const Limits& limits);

// ResourceExhausted if one writer would be past a limit with so many keys and bytes in a tree.
absl::Status CheckAllowance(size_t keys, size_t bytes, const Limits& limits);

}  // namespace grove::fleet
