#pragma once

#include "google/protobuf/struct.pb.h"
#include "grove/engine/compile.h"
#include "grove/engine/debugging.h"
#include "grove/v1/common.pb.h"
#include "grove/v1/state.pb.h"
#include "grove/wire/durations.h"
#include "server/fleet/base/types.h"

// Between the engine's types and the API's. What comes from a client must be checked first.
namespace grove::fleet {

Value FromProto(const google::protobuf::Value& value);
// Sorted by name.
PortValues FromProto(const google::protobuf::Struct& fields);
// A large list or object goes into `out` in wire form, and shows only when that is parsed again.
void ToProto(const Value& value, google::protobuf::Value& out);
void ToProto(const PortValues& fields, google::protobuf::Struct& out);

using wire::FromProto;
using wire::ToProto;

NodeStatus FromProto(v1::NodeStatus status);
inline v1::NodeStatus ToProto(NodeStatus status) {
  return static_cast<v1::NodeStatus>(static_cast<int>(status) + v1::IDLE);
}
inline LeafKind FromProto(v1::LeafKind kind) { return static_cast<LeafKind>(kind); }
inline v1::LeafKind ToProto(LeafKind kind) { return static_cast<v1::LeafKind>(kind); }
v1::LeafKind ToProto(engine::Declared declared);

inline v1::Debugging::State ToProto(engine::Debugging::Mode mode) {
  return static_cast<v1::Debugging::State>(static_cast<int>(mode) + v1::Debugging::FREE);
}
engine::Debugging::Mode FromProto(v1::Debugging::State state);

v1::Diagnostic ToProto(const engine::Diagnostic& diagnostic);
v1::Error ToProto(const absl::Status& status);

}  // namespace grove::fleet
