#include "grove/btcpp/core/handles.h"

#include <random>

#include "absl/strings/str_cat.h"

namespace grove::btcpp::core {
namespace {

constexpr const char* kHandleField = "__handle";

std::string RandomPrefix() {
  std::random_device random;
  return absl::StrCat(absl::Hex(random()), absl::Hex(random()), "/");
}

}  // namespace

Handles::Handles(size_t per_port) : per_port_(per_port), prefix_(RandomPrefix()) {}

Value Handles::Export(const Place& place, const std::string& port, Datum datum) {
  auto* object = std::get_if<Object>(&datum);
  if (object == nullptr) return std::get<Value>(std::move(datum));
  const std::string id = absl::StrCat(prefix_, ++count_);
  const Values handle = {{kHandleField, id}, {"type", object->type}};
  Ids& ids = by_port_[{place.tree_id, place.node_id, port}];
  kept_.emplace(id, Kept{std::move(*object), &ids, ids.insert(ids.end(), id)});
  if (ids.size() > per_port_) {
    kept_.erase(ids.front());
    ids.pop_front();
  }
  return handle;
}

absl::StatusOr<Datum> Handles::Import(const Value& value) {
  const auto& fields = value.proto().struct_value().fields();
  const auto field = fields.find(kHandleField);
  if (field == fields.end()) return value;
  const std::string& id = field->second.string_value();
  if (const auto found = kept_.find(id); found != kept_.end()) {
    Ids& ids = *found->second.siblings;
    ids.splice(ids.end(), ids, found->second.position);
    return found->second.object;
  }
  return absl::NotFoundError(
      id.starts_with(prefix_)
          ? absl::StrCat("its C++ object is gone: a port keeps its last ", per_port_)
          : "its C++ object belongs to another host, or to this one before it restarted");
}

}  // namespace grove::btcpp::core
