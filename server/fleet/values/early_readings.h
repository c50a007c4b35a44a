#pragma once

#include <list>
#include <map>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "server/fleet/values/writes.h"

namespace grove::fleet {

// Readings for trees that are not loaded yet. When they grow too many, the token that has most of
// them loses the tree that it fed longest ago.
class EarlyReadings {
 public:
  size_t size() const { return by_tree_.size(); }
  absl::Status Keep(const std::string& tree_id, const Writes& writes, const Writer& writer,
                    const Limits& limits);
  Writes Find(const std::string& tree_id) const;
  void Erase(const std::string& tree_id);

 private:
  struct Kept {
    std::string tree_id;
    std::string token;  // Of the last to feed it.
    Writes writes;
    size_t bytes = 0;
  };
  struct Share {
    std::list<Kept> oldest_first;
    size_t bytes = 0;
  };

  std::map<std::string, Share> by_token_;
  absl::flat_hash_map<std::string, std::list<Kept>::iterator> by_tree_;
  size_t bytes_ = 0;
};

}  // namespace grove::fleet
