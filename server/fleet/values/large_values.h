#pragma once

#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "server/fleet/base/context.h"
#include "server/store/store.h"

namespace grove::fleet {

// A large value is stored once, in a row of its own, however many keys and trees share it and
// however often they are saved. It goes by its address, so no content is compared or hashed.
class LargeValues {
 public:
  // The large values that one row refers to.
  using References = std::vector<const void*>;

  static bool IsLarge(const Value& value) { return value.byte_size() > 512; }

  explicit LargeValues(Context& context) : context_(context) {}

  // The key of the value's row, which goes into `batch` if it is new.
  std::string Store(const Value& value, store::Batch& batch);
  // Empty if it has no row.
  std::string KeyOf(const Value& value) const;
  // One row that referred to `from` now refers to `to`. Deletes what no row needs.
  void Switch(const References& from, const References& to, store::Batch& batch);

  // Find works between these two.
  absl::Status BeginRestore(store::Store& store);
  void EndRestore() { restored_ = {}; }
  const Value* Find(const std::string& key) const;
  void NoteRestored(const References& references);

 private:
  struct Row {
    Value value;  // Keeps the address from being used again.
    std::string key;
    size_t users = 0;
  };

  Context& context_;
  absl::flat_hash_map<const void*, Row> by_identity_;
  absl::flat_hash_map<std::string, Value> restored_;
};

}  // namespace grove::fleet
