#include "server/fleet/values/writes.h"

#include <fmt/format.h>

#include <algorithm>

#include "server/fleet/base/text.h"

namespace grove::fleet {
namespace {

void LayOver(Writes& writes, const Writes& newer) {
  writes.insert(writes.begin(), newer.begin(), newer.end());
  std::ranges::stable_sort(writes, {}, &Write::key);
  const auto same_key = [](const Write& a, const Write& b) { return a.key == b.key; };
  writes.erase(std::unique(writes.begin(), writes.end(), same_key), writes.end());
}

}  // namespace

Writes WritesOf(const PortValues& values, const std::shared_ptr<const Writer>& writer, Time now) {
  Writes writes;
  writes.reserve(values.size());
  for (const auto& [key, value] : values) {
    writes.push_back({key, value, {.written = now, .writer = writer}});
  }
  return writes;
}

Writes CarryOver(Writes kept, const Writes& given) {
  Writes newer;
  for (const Write& write : kept) {
    const Provenance& from = write.provenance;
    if (from.has_ttl() || (from.writer != nullptr && from.writer->feeder)) newer.push_back(write);
  }
  newer.insert(newer.end(), given.begin(), given.end());
  LayOver(kept, newer);
  return kept;
}

absl::StatusOr<Writes> MakeWrites(PortValues&& values, const PortValues& on_expiry,
                                  const Provenance& provenance) {
  Writes writes;
  writes.reserve(values.size());
  for (auto& [key, value] : values) {
    writes.push_back({std::move(key), std::move(value), provenance});
  }
  for (const auto& [key, fallback] : on_expiry) {
    if (!provenance.has_ttl()) return absl::InvalidArgumentError("on_expiry requires a ttl");
    const auto write = std::ranges::lower_bound(writes, key, {}, &Write::key);
    if (write == writes.end() || write->key != key) {
      return absl::InvalidArgumentError(
          fmt::format("on_expiry has {}, which is not among the values", Quote(key)));
    }
    write->provenance.on_expiry = fallback;
  }
  return writes;
}

absl::Status CheckAllowance(size_t keys, size_t bytes, const Limits& limits) {
  if (keys > limits.keys) {
    return absl::ResourceExhaustedError(
        fmt::format("the tree would have {} keys; --max-keys is {}", keys, limits.keys));
  }
  if (bytes > limits.blackboard_bytes) {
    return absl::ResourceExhaustedError(
        fmt::format("the tree's values would take {} bytes; --max-blackboard-bytes is {}", bytes,
                    limits.blackboard_bytes));
  }
  return absl::OkStatus();
}

absl::Status MergeWrites(Writes& writes, const Writes& newer, const Writer& writer,
                         const Limits& limits) {
  LayOver(writes, newer);
  size_t keys = 0;
  size_t bytes = 0;
  for (const Write& write : writes) {
    const Writer* other = write.provenance.writer.get();
    if (other == nullptr || !other->SharesAllowanceWith(writer)) continue;
    ++keys;
    bytes += write.bytes();
  }
  return CheckAllowance(keys, bytes, limits);
}

}  // namespace grove::fleet
