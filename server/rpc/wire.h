#pragma once

#include <grpcpp/client_context.h>
#include <grpcpp/server_context.h>
#include <grpcpp/support/byte_buffer.h>

#include <string>

#include "server/rpc/method.h"

// Between Grove's messages and statuses, and gRPC's.
namespace grove::rpc {

class BufferPayload final : public Payload {
 public:
  explicit BufferPayload(grpc::ByteBuffer& buffer) : buffer_(buffer) {}

  size_t size() const override { return buffer_.Length(); }
  absl::Status ParseInto(google::protobuf::MessageLite& message) override;
  std::string Copy() const override;

 private:
  grpc::ByteBuffer& buffer_;
};

// Any thread may call these two.
grpc::ByteBuffer ToBuffer(const google::protobuf::MessageLite& message);
grpc::ByteBuffer ToBuffer(const std::string& bytes);

// Payloads become trailers, and Grove's trailers payloads.
grpc::Status ToGrpc(const absl::Status& status, grpc::ServerContext& context);
absl::Status FromGrpc(const grpc::Status& status, const grpc::ClientContext& context);

}  // namespace grove::rpc
