#pragma once

#include <array>
#include <map>
#include <string>
#include <vector>

#include "google/protobuf/descriptor.h"
#include "server/rpc/method.h"

// gRPC's reflection protocol, by which a client such as grpcurl learns the API from the server.
namespace grove::rpc {

// Versions v1 and v1alpha, which are the same on the wire.
std::array<const google::protobuf::ServiceDescriptor*, 2> ReflectionServices();

// The methods of either of those. They list those two and `service_names`, which are full names of
// services that are linked in, and show only the files that these need. Copies of the result share
// one limit on streams.
std::map<std::string, Method> ReflectionMethods(Outlet& outlet,
                                                std::vector<std::string> service_names);

}  // namespace grove::rpc
