#include "server/fleet/values/row_values.h"

#include "server/fleet/base/text.h"
#include "server/fleet/values/convert.h"

namespace grove::fleet {

std::string RowWriter::Put(const Value& value,
                           absl::FunctionRef<google::protobuf::Value*()> place) {
  if (!LargeValues::IsLarge(value)) {
    ToProto(value, *place());
    return "";
  }
  references_.push_back(value.identity());
  return batch_ != nullptr ? large_.Store(value, *batch_) : large_.KeyOf(value);
}

void RowWriter::Put(const PortValues& fields, StoredFields& out) {
  for (const auto& [name, value] : fields) {
    stored::Field& field = *out.Add();
    field.set_name(name);
    field.set_value_row(Put(value, [&] { return field.mutable_value(); }));
  }
}

void RowWriter::Put(const engine::Snapshot& snapshot, stored::Mission& row) {
  for (const engine::Snapshot::Node& node : snapshot.nodes) {
    stored::Node& out = *row.add_nodes();
    out.set_path(node.path);
    out.set_status(ToProto(node.status));
    if (node.result != NodeStatus::kIdle) out.set_result(ToProto(node.result));
    Put(node.outputs, *out.mutable_outputs());
    Put(node.values, *out.mutable_values());
    for (const auto& [name, value] : node.counters) {
      stored::Node::Counter& counter = *out.add_counters();
      counter.set_name(name);
      counter.set_value(value);
    }
  }
  for (const engine::Snapshot::Entry& entry : snapshot.entries) {
    stored::Entry& out = *row.add_entries();
    out.set_scope(entry.scope);
    out.set_key(entry.key);
    if (entry.value) out.set_value_row(Put(*entry.value, [&] { return out.mutable_value(); }));
  }
  for (const auto& [leaf, kind] : snapshot.leaf_kinds) {
    (*row.mutable_leaf_kinds())[leaf] = ToProto(kind);
  }
}

Value RowReader::Get(const google::protobuf::Value& in_place, const std::string& key) {
  if (key.empty()) return FromProto(in_place);
  const Value* value = large_.Find(key);
  if (value == nullptr) {
    status_ = absl::DataLossError("its value " + Quote(key) + " is missing");
    return {};
  }
  references_.push_back(value->identity());
  return *value;
}

PortValues RowReader::Get(const StoredFields& fields) {
  PortValues out;
  for (const stored::Field& field : fields) {
    out.emplace_back(field.name(), Get(field.value(), field.value_row()));
  }
  return out;
}

engine::Snapshot RowReader::Get(const stored::Mission& row) {
  engine::Snapshot snapshot;
  for (const stored::Node& node : row.nodes()) {
    engine::Snapshot::Node& out = snapshot.nodes.emplace_back();
    out.path = node.path();
    out.status = FromProto(node.status());
    out.result = FromProto(node.result());
    out.outputs = Get(node.outputs());
    out.values = Get(node.values());
    for (const auto& counter : node.counters()) {
      out.counters.emplace_back(counter.name(), counter.value());
    }
  }
  for (const stored::Entry& entry : row.entries()) {
    engine::Snapshot::Entry& out = snapshot.entries.emplace_back();
    out.scope = entry.scope();
    out.key = entry.key();
    if (entry.has_value() || !entry.value_row().empty()) {
      out.value = Get(entry.value(), entry.value_row());
    }
  }
  for (const auto& leaf : row.leaf_kinds()) {
    snapshot.leaf_kinds.emplace_back(leaf.first, FromProto(leaf.second));
  }
  return snapshot;
}

}  // namespace grove::fleet
