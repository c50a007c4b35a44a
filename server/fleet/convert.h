#pragma once

#include <string>
#include <string_view>

#include "google/protobuf/struct.pb.h"
#include "google/protobuf/timestamp.pb.h"
#include "grove/engine/compile.h"
#include "grove/v1/common.pb.h"
#include "grove/v1/state.pb.h"
#include "grove/wire/durations.h"
#include "server/fleet/base.h"

// Between the engine's types and the API's. What comes from a client must be checked first.
namespace grove::fleet {

Value FromProto(const google::protobuf::Value& value);
// Sorted by name.
engine::PortValues FromProto(const google::protobuf::Struct& fields);
void ToProto(const Value& value, google::protobuf::Value& out);
void ToProto(const engine::PortValues& fields, google::protobuf::Struct& out);

using wire::FromProto;
using wire::ToProto;

NodeStatus FromProto(v1::NodeStatus status);
inline v1::NodeStatus ToProto(NodeStatus status) {
  return static_cast<v1::NodeStatus>(static_cast<int>(status) + v1::IDLE);
}
inline LeafKind FromProto(v1::LeafKind kind) { return static_cast<LeafKind>(kind); }
inline v1::LeafKind ToProto(LeafKind kind) { return static_cast<v1::LeafKind>(kind); }
v1::LeafKind ToProto(engine::Declared declared);

v1::Diagnostic ToProto(const engine::Diagnostic& diagnostic);
v1::Error ToProto(const absl::Status& status);

// At most `bytes` of `text`, cut between characters.
std::string Cut(std::string_view text, size_t bytes = 1024);
// A client's text for a message: quoted, short, and with control characters escaped.
std::string Quote(std::string_view text);

// What people call a node: its name, or else its type.
std::string NodeName(const engine::Program& program, NodeId node);

}  // namespace grove::fleet
