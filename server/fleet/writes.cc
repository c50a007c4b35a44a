#include "server/fleet/writes.h"

#include <fmt/core.h>

#include "server/fleet/convert.h"

namespace grove::fleet {
namespace {

constexpr size_t kMaxEarlyBytes = size_t{64} << 20;

size_t ValueBytes(const Writes& writes) {
  size_t bytes = 0;
  for (const Write& write : writes) {
    const std::optional<Value>& on_expiry = write.provenance.on_expiry;
    bytes += write.value.byte_size() + (on_expiry ? on_expiry->byte_size() : 0);
  }
  return bytes;
}

}  // namespace

absl::StatusOr<Writes> MakeWrites(const google::protobuf::Struct& values,
                                  const google::protobuf::Struct& on_expiry,
                                  const Provenance& provenance, const Limits& limits) {
  GROVE_RETURN_IF_ERROR(CheckValues("values", values, limits));
  GROVE_RETURN_IF_ERROR(CheckValues("on_expiry", on_expiry, limits));
  for (const auto& entry : on_expiry.fields()) {
    if (!provenance.has_ttl()) return absl::InvalidArgumentError("on_expiry requires a ttl");
    if (!values.fields().contains(entry.first)) {
      return absl::InvalidArgumentError(
          fmt::format("on_expiry has {}, which is not among the values", Quote(entry.first)));
    }
  }
  Writes writes;
  writes.reserve(values.fields_size());
  for (auto& [key, value] : FromProto(values)) {
    const auto fallback = on_expiry.fields().find(key);
    writes.push_back({std::move(key), std::move(value), provenance});
    if (fallback != on_expiry.fields().end()) {
      writes.back().provenance.on_expiry = FromProto(fallback->second);
    }
  }
  return writes;
}

absl::Status CheckBlackboardSize(size_t keys, size_t bytes, const Limits& limits) {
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

absl::Status MergeWrites(Writes& writes, const Writes& newer, const Limits& limits) {
  writes.insert(writes.begin(), newer.begin(), newer.end());
  std::ranges::stable_sort(writes, {}, &Write::key);
  const auto same_key = [](const Write& a, const Write& b) { return a.key == b.key; };
  writes.erase(std::unique(writes.begin(), writes.end(), same_key), writes.end());
  return CheckBlackboardSize(writes.size(), ValueBytes(writes), limits);
}

absl::Status EarlyReadings::Keep(const std::string& tree_id, const Writes& writes,
                                 const Limits& limits) {
  Writes merged = Find(tree_id);
  GROVE_RETURN_IF_ERROR(MergeWrites(merged, writes, limits));
  Erase(tree_id);
  constexpr size_t kOverheadBytes = 256;
  const size_t bytes = ValueBytes(merged) + (merged.size() + 1) * kOverheadBytes;
  by_tree_[tree_id] =
      oldest_first_.insert(oldest_first_.end(), {tree_id, std::move(merged), bytes});
  bytes_ += bytes;
  while (bytes_ > kMaxEarlyBytes) Erase(std::string(oldest_first_.front().tree_id));
  return absl::OkStatus();
}

Writes EarlyReadings::Find(const std::string& tree_id) const {
  const auto found = by_tree_.find(tree_id);
  return found == by_tree_.end() ? Writes() : found->second->writes;
}

void EarlyReadings::Erase(const std::string& tree_id) {
  if (const auto entry = by_tree_.extract(tree_id)) {
    bytes_ -= entry.mapped()->bytes;
    oldest_first_.erase(entry.mapped());
  }
}

}  // namespace grove::fleet
