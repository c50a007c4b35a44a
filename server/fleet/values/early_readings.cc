#include "server/fleet/values/early_readings.h"

#include <algorithm>

#include "server/status_macros.h"

namespace grove::fleet {

absl::Status EarlyReadings::Keep(const std::string& tree_id, const Writes& writes,
                                 const Writer& writer, const Limits& limits) {
  constexpr size_t kMostBytes = size_t{64} << 20;
  constexpr size_t kOverheadBytes = 256;
  Writes merged = Find(tree_id);
  GROVE_RETURN_IF_ERROR(MergeWrites(merged, writes, writer, limits));
  Erase(tree_id);
  size_t bytes = kOverheadBytes;
  for (const Write& write : merged) bytes += write.bytes() + kOverheadBytes;
  Share& share = by_token_[writer.token];
  by_tree_[tree_id] = share.oldest_first.insert(share.oldest_first.end(),
                                                {tree_id, writer.token, std::move(merged), bytes});
  share.bytes += bytes;
  bytes_ += bytes;

  while (bytes_ > kMostBytes || by_tree_.size() > limits.trees) {
    const auto largest = std::ranges::max_element(by_token_, {}, [&](const auto& entry) {
      return bytes_ > kMostBytes ? entry.second.bytes : entry.second.oldest_first.size();
    });
    Erase(std::string(largest->second.oldest_first.front().tree_id));
  }
  return absl::OkStatus();
}

Writes EarlyReadings::Find(const std::string& tree_id) const {
  const auto found = by_tree_.find(tree_id);
  return found == by_tree_.end() ? Writes() : found->second->writes;
}

void EarlyReadings::Erase(const std::string& tree_id) {
  const auto entry = by_tree_.extract(tree_id);
  if (entry.empty()) return;
  const auto share = by_token_.find(entry.mapped()->token);
  bytes_ -= entry.mapped()->bytes;
  share->second.bytes -= entry.mapped()->bytes;
  share->second.oldest_first.erase(entry.mapped());
  if (share->second.oldest_first.empty()) by_token_.erase(share);
}

}  // namespace grove::fleet
