#include "server/fleet/values/large_values.h"

#include "server/fleet/durable/scan.h"
#include "server/fleet/values/convert.h"
#include "server/fleet/values/encode.h"

namespace grove::fleet {

std::string LargeValues::Store(const Value& value, store::Batch& batch) {
  Row& row = by_identity_[value.identity()];
  if (row.key.empty()) {
    row = {value, context_.NewId()};
    batch.push_back({store::Table::kValues, row.key, Encode(value)});
  }
  return row.key;
}

std::string LargeValues::KeyOf(const Value& value) const {
  const auto found = by_identity_.find(value.identity());
  return found == by_identity_.end() ? "" : found->second.key;
}

void LargeValues::Switch(const References& from, const References& to, store::Batch& batch) {
  NoteRestored(to);
  for (const void* identity : from) {
    const auto found = by_identity_.find(identity);
    if (--found->second.users > 0) continue;
    batch.push_back({store::Table::kValues, std::move(found->second.key), std::nullopt});
    context_.environment.Dispose(std::make_shared<Value>(std::move(found->second.value)));
    by_identity_.erase(found);
  }
}

absl::Status LargeValues::BeginRestore(store::Store& store) {
  return ScanRows<google::protobuf::Value>(
      store, store::Table::kValues,
      [&](const std::string& key, const google::protobuf::Value& row) {
        const Value& value = restored_[key] = FromProto(row);
        by_identity_[value.identity()] = {value, key};
        return absl::OkStatus();
      });
}

const Value* LargeValues::Find(const std::string& key) const {
  const auto found = restored_.find(key);
  return found == restored_.end() ? nullptr : &found->second;
}

void LargeValues::NoteRestored(const References& references) {
  for (const void* identity : references) ++by_identity_.at(identity).users;
}

}  // namespace grove::fleet
