#pragma once

#include "grove/v1/state.pb.h"
#include "server/fleet/station/station.h"

// A station as the API shows it.
namespace grove::fleet::api {

void ListExecutions(const Station& station, google::protobuf::RepeatedPtrField<v1::Execution>& out);

// All but the nodes and events.
void Summarize(const Station& station, v1::Tree& out);
void DescribeInFull(const Station& station, NodeId first_node, v1::Tree& out);

}  // namespace grove::fleet::api
