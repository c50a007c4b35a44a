#pragma once

#include <optional>
#include <string>

#include "server/fleet/definitions/sources.h"
#include "server/fleet/registry/selector.h"
#include "server/fleet/values/row_values.h"
#include "server/fleet/values/writes.h"

// What waits for a tree's run to end: further runs, and the tree that is to take its place.
namespace grove::fleet {

// A run as Run asks for it.
struct Order {
  size_t bytes() const;

  std::string run_id;  // May be empty until it is queued or begun.
  int32_t priority = 0;
  Duration period = {};
  bool fresh = false;
  std::shared_ptr<const Writer> writer;
  PortValues values;
  std::optional<PortValues> inputs;
};

struct Replacement {
  Definition definition;
  std::optional<Labels> labels;  // Empty to keep those that the tree has.
  std::shared_ptr<const Writer> writer;
  PortValues values;
};

void SaveOrder(const Order& order, RowWriter& values, stored::Order& row);
Order RestoreOrder(const stored::Order& row, RowReader& values);

void SaveReplacement(const Replacement& replacement, RowWriter& values, stored::Replacement& row);
Replacement RestoreReplacement(const stored::Replacement& row, RowReader& values,
                               std::shared_ptr<const Source> source);

// Puts as many as a record keeps into `out`, and the keys of the rest into the record.
void KeepInRecord(const PortValues& values, google::protobuf::Struct& out, v1::RunRecord& record);
// What is known of its run before that begins.
v1::RunRecord RecordOf(const Order& order);

}  // namespace grove::fleet
