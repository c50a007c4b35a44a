#pragma once

#include <grpcpp/generic/generic_stub.h>

#include "grove/v1/robot_service.grpc.pb.h"  // Teaches gRPC to serialize messages.

namespace grove::client_internal {

template <typename Message, template <typename, typename> class Stub>
Stub<Message, Message> RetypeStub(const Stub<grpc::ByteBuffer, grpc::ByteBuffer>&);

// grpc::TemplatedGenericStub<Message, Message>, which gRPC 1.30 has under no public name.
template <typename Message>
using MessageStub = decltype(RetypeStub<Message>(grpc::GenericStub(nullptr)));

}  // namespace grove::client_internal
