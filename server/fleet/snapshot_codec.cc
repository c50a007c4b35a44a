#include "server/fleet/snapshot_codec.h"

#include "server/fleet/convert.h"

namespace grove::fleet {

void EncodeFields(const engine::PortValues& fields, StoredFields& out) {
  for (const auto& [name, value] : fields) {
    stored::Field& field = *out.Add();
    field.set_name(name);
    ToProto(value, *field.mutable_value());
  }
}

engine::PortValues DecodeFields(const StoredFields& fields) {
  engine::PortValues out;
  for (const stored::Field& field : fields)
    out.emplace_back(field.name(), FromProto(field.value()));
  return out;
}

void EncodeSnapshot(const engine::Snapshot& snapshot, stored::Mission& row) {
  for (const engine::Snapshot::Node& node : snapshot.nodes) {
    stored::Node& out = *row.add_nodes();
    out.set_path(node.path);
    out.set_status(ToProto(node.status));
    if (node.result != NodeStatus::kIdle) out.set_result(ToProto(node.result));
    EncodeFields(node.outputs, *out.mutable_outputs());
    EncodeFields(node.values, *out.mutable_values());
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
    if (entry.value) ToProto(*entry.value, *out.mutable_value());
  }
  for (const auto& [leaf, kind] : snapshot.leaf_kinds)
    (*row.mutable_leaf_kinds())[leaf] = ToProto(kind);
}

engine::Snapshot DecodeSnapshot(const stored::Mission& row) {
  engine::Snapshot snapshot;
  for (const stored::Node& node : row.nodes()) {
    engine::Snapshot::Node& out = snapshot.nodes.emplace_back();
    out.path = node.path();
    out.status = FromProto(node.status());
    out.result = FromProto(node.result());
    out.outputs = DecodeFields(node.outputs());
    out.values = DecodeFields(node.values());
    for (const auto& counter : node.counters()) {
      out.counters.emplace_back(counter.name(), counter.value());
    }
  }
  for (const stored::Entry& entry : row.entries()) {
    engine::Snapshot::Entry& out = snapshot.entries.emplace_back();
    out.scope = entry.scope();
    out.key = entry.key();
    if (entry.has_value()) out.value = FromProto(entry.value());
  }
  for (const auto& leaf : row.leaf_kinds()) {
    snapshot.leaf_kinds.emplace_back(leaf.first, FromProto(leaf.second));
  }
  return snapshot;
}

}  // namespace grove::fleet
