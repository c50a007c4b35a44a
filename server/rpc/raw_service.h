#pragma once

#include <grpcpp/server_builder.h>
#include <grpcpp/support/async_unary_call.h>
#include <grpcpp/support/byte_buffer.h>

#include "google/protobuf/descriptor.h"

namespace grove::rpc {

// A service whose unary methods take and give bytes. Its streams are left to the generic service,
// through which a unary call would cost one more turn of the loop.
class RawService {
 public:
  virtual ~RawService() = default;

  virtual grpc::Service& service() = 0;
  virtual void Request(int method, grpc::ServerContext& context, grpc::ByteBuffer& request,
                       grpc::ServerAsyncResponseWriter<grpc::ByteBuffer>& responder,
                       grpc::ServerCompletionQueue* queue, void* tag) = 0;
};

template <typename Generated>
class RawServiceOf final : public RawService, private Generated::Service {
 public:
  explicit RawServiceOf(const google::protobuf::ServiceDescriptor& service) {
    for (int i = 0; i < service.method_count(); ++i) {
      if (service.method(i)->server_streaming()) {
        this->MarkMethodGeneric(i);
      } else {
        this->MarkMethodRaw(i);
      }
    }
  }

  grpc::Service& service() override { return *this; }
  void Request(int method, grpc::ServerContext& context, grpc::ByteBuffer& request,
               grpc::ServerAsyncResponseWriter<grpc::ByteBuffer>& responder,
               grpc::ServerCompletionQueue* queue, void* tag) override {
    this->RequestAsyncUnary(method, &context, &request, &responder, queue, queue, tag);
  }
};

}  // namespace grove::rpc
