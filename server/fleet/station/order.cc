#include "server/fleet/station/order.h"

#include "server/fleet/values/convert.h"
#include "server/fleet/values/parse.h"

namespace grove::fleet {
namespace {

template <typename Row>
std::shared_ptr<const Writer> WriterOf(const Row& row) {
  return std::make_shared<const Writer>(Writer{.name = row.writer(), .token = row.token()});
}

}  // namespace

size_t Order::bytes() const { return BytesOf(values) + (inputs ? BytesOf(*inputs) : 0); }

void SaveOrder(const Order& order, RowWriter& values, stored::Order& row) {
  row.set_run_id(order.run_id);
  row.set_priority(order.priority);
  row.set_period_ns(order.period.count());
  row.set_fresh(order.fresh);
  row.set_writer(order.writer->name);
  row.set_token(order.writer->token);
  values.Put(order.values, *row.mutable_values());
  row.set_has_inputs(order.inputs.has_value());
  if (order.inputs) values.Put(*order.inputs, *row.mutable_inputs());
}

Order RestoreOrder(const stored::Order& row, RowReader& values) {
  Order order{row.run_id(), row.priority(), Duration(row.period_ns()),
              row.fresh(),  WriterOf(row),  values.Get(row.values())};
  if (row.has_inputs()) order.inputs = values.Get(row.inputs());
  return order;
}

void SaveReplacement(const Replacement& replacement, RowWriter& values, stored::Replacement& row) {
  SaveDefinition(replacement.definition, row);
  row.set_keeps_labels(!replacement.labels);
  if (replacement.labels) {
    row.mutable_labels()->Assign(replacement.labels->begin(), replacement.labels->end());
  }
  row.set_writer(replacement.writer->name);
  row.set_token(replacement.writer->token);
  values.Put(replacement.values, *row.mutable_values());
}

Replacement RestoreReplacement(const stored::Replacement& row, RowReader& values,
                               std::shared_ptr<const Source> source) {
  Replacement replacement{.definition = RestoreDefinition(row, std::move(source)),
                          .writer = WriterOf(row),
                          .values = values.Get(row.values())};
  if (!row.keeps_labels()) replacement.labels.emplace(row.labels().begin(), row.labels().end());
  return replacement;
}

void KeepInRecord(const PortValues& values, google::protobuf::Struct& out, v1::RunRecord& record) {
  size_t room = size_t{64} << 10;
  for (const auto& [key, value] : values) {
    const size_t bytes = key.size() + value.byte_size();
    if (bytes > room) {
      record.add_omitted_keys(key);
      continue;
    }
    room -= bytes;
    ToProto(value, (*out.mutable_fields())[key]);
  }
}

v1::RunRecord RecordOf(const Order& order) {
  v1::RunRecord record;
  record.set_run_id(order.run_id);
  record.set_priority(order.priority);
  if (order.inputs) KeepInRecord(*order.inputs, *record.mutable_inputs(), record);
  return record;
}

}  // namespace grove::fleet
