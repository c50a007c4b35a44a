#pragma once

#include <string>

#include "grove/engine/snapshot.h"
#include "server/fleet/values/large_values.h"
#include "server/store/stored.pb.h"

// How values go into one row and come back: a small one in place, a large one as a row's key.
namespace grove::fleet {

using StoredFields = google::protobuf::RepeatedPtrField<stored::Field>;

inline int64_t ToStored(Time time) { return time.time_since_epoch().count(); }
inline Time TimeOfStored(int64_t nanoseconds) { return Time(Duration(nanoseconds)); }

class RowWriter {
 public:
  // With no `batch` it changes nothing, and shows how the row would be if it were saved.
  RowWriter(LargeValues& large, store::Batch* batch) : large_(large), batch_(batch) {}

  // Returns the key of its row, or else puts it in `place()` and returns nothing.
  std::string Put(const Value& value, absl::FunctionRef<google::protobuf::Value*()> place);
  void Put(const PortValues& fields, StoredFields& out);
  void Put(const engine::Snapshot& snapshot, stored::Mission& row);

  const LargeValues::References& references() const { return references_; }

 private:
  LargeValues& large_;
  store::Batch* batch_;
  LargeValues::References references_;
};

class RowReader {
 public:
  explicit RowReader(const LargeValues& large) : large_(large) {}

  Value Get(const google::protobuf::Value& in_place, const std::string& key);
  PortValues Get(const StoredFields& fields);
  engine::Snapshot Get(const stored::Mission& row);

  const LargeValues::References& references() const { return references_; }
  // DataLoss if a key had no row.
  const absl::Status& status() const { return status_; }

 private:
  const LargeValues& large_;
  LargeValues::References references_;
  absl::Status status_;
};

}  // namespace grove::fleet
