#pragma once

#include "grove/engine/snapshot.h"
#include "server/store/stored.pb.h"

// Between the engine's Snapshot and the fields of a stored mission that hold it.
namespace grove::fleet {

using StoredFields = google::protobuf::RepeatedPtrField<stored::Field>;

void EncodeFields(const engine::PortValues& fields, StoredFields& out);
engine::PortValues DecodeFields(const StoredFields& fields);

void EncodeSnapshot(const engine::Snapshot& snapshot, stored::Mission& row);
engine::Snapshot DecodeSnapshot(const stored::Mission& row);

}  // namespace grove::fleet
