#pragma once

#include "grove/v1/state.pb.h"
#include "server/fleet/station/station.h"

// A station as the API shows it.
namespace grove::fleet::api {

void ListExecutions(const Station& station, google::protobuf::RepeatedPtrField<v1::Execution>& out);

// Each requires a loaded tree.
void DescribeDebugging(const Station& station, v1::Debugging& out);
void ListHaltedNodes(const Station& station, v1::Tree& out);

// As many as one reply takes, from `first` on. With no `tree`, they have no status or kind.
void ListNodes(const engine::Program& program, const engine::Tree* tree, NodeId first,
               google::protobuf::RepeatedPtrField<v1::Node>& out);

// All but the nodes, events and halted nodes.
void Summarize(const Station& station, v1::Tree& out);
void DescribeInFull(const Station& station, NodeId first_node, v1::Tree& out);

}  // namespace grove::fleet::api
