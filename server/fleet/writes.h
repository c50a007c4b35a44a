#pragma once

#include <list>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "google/protobuf/struct.pb.h"
#include "server/fleet/base.h"
#include "server/fleet/validate.h"
#include "server/status_macros.h"

namespace grove::fleet {

// A client that writes values.
struct Writer {
  std::string name;
  bool feeder = false;
};

// Where a value came from, and on what terms.
struct Provenance {
  bool has_ttl() const { return expires != kNever; }

  Time written;
  Time expires = kNever;
  std::shared_ptr<const Writer> writer;  // Null if a node wrote it.
  std::optional<Value> on_expiry;
  NodeId node = kNoNode;
  bool lapsed = false;   // `expires` has been acted on.
  bool awaited = false;  // Lost in a restart; its feeder has until `expires` to come back.
};

struct Write {
  std::string key;
  Value value;
  Provenance provenance;
};
using Writes = std::vector<Write>;

absl::StatusOr<Writes> MakeWrites(const google::protobuf::Struct& values,
                                  const google::protobuf::Struct& on_expiry,
                                  const Provenance& provenance, const Limits& limits);

// The writes of any request that has `values`, `ttl` and `on_expiry`.
template <typename Request>
absl::StatusOr<Writes> ParseWrites(const Request& request, Time taken,
                                   const std::shared_ptr<const Writer>& writer,
                                   const Limits& limits) {
  GROVE_ASSIGN_OR_RETURN(const Duration ttl,
                         PositiveDuration("ttl", request.has_ttl(), request.ttl(), {}));
  return MakeWrites(
      request.values(), request.on_expiry(),
      {.written = taken, .expires = request.has_ttl() ? taken + ttl : kNever, .writer = writer},
      limits);
}

// Readings for trees that are not loaded yet. When they grow too large, the trees that were fed
// longest ago are forgotten.
class EarlyReadings {
 public:
  absl::Status Keep(const std::string& tree_id, const Writes& writes, const Limits& limits);
  Writes Find(const std::string& tree_id) const;
  void Erase(const std::string& tree_id);

 private:
  struct Kept {
    std::string tree_id;
    Writes writes;
    size_t bytes = 0;
  };

  std::list<Kept> oldest_first_;
  absl::flat_hash_map<std::string, std::list<Kept>::iterator> by_tree_;
  size_t bytes_ = 0;
};

// Lays `newer` over `writes`, and checks that the result would fit a blackboard.
absl::Status MergeWrites(Writes& writes, const Writes& newer, const Limits& limits);

// ResourceExhausted if a blackboard would be past a limit with so many keys and bytes.
absl::Status CheckBlackboardSize(size_t keys, size_t bytes, const Limits& limits);

}  // namespace grove::fleet
