#include "server/rpc/wire.h"

#include <grpcpp/support/proto_buffer_reader.h>

#include <tuple>
#include <vector>

#include "absl/strings/cord.h"

namespace grove::rpc {

absl::Status BufferPayload::ParseInto(google::protobuf::MessageLite& message) {
  if (grpc::Slice whole; buffer_.TrySingleSlice(&whole).ok()) {
    const bool parsed = message.ParseFromArray(whole.begin(), static_cast<int>(whole.size()));
    return parsed ? absl::OkStatus() : MalformedRequest();
  }
  grpc::ProtoBufferReader reader(&buffer_);
  const bool parsed = reader.status().ok() && message.ParseFromZeroCopyStream(&reader);
  return parsed ? absl::OkStatus() : MalformedRequest();
}

std::string BufferPayload::Copy() const {
  std::vector<grpc::Slice> slices;
  std::string bytes;
  if (!buffer_.Dump(&slices).ok()) return bytes;
  bytes.reserve(size());
  for (const grpc::Slice& slice : slices) {
    bytes.append(reinterpret_cast<const char*>(slice.begin()), slice.size());
  }
  return bytes;
}

grpc::ByteBuffer ToBuffer(const google::protobuf::MessageLite& message) {
  const grpc::Slice slice(message.ByteSizeLong());
  std::ignore = message.SerializeWithCachedSizesToArray(const_cast<uint8_t*>(slice.begin()));
  return {&slice, 1};
}

grpc::ByteBuffer ToBuffer(const std::string& bytes) {
  const grpc::Slice slice(bytes);
  return {&slice, 1};
}

grpc::Status ToGrpc(const absl::Status& status, grpc::ServerContext& context) {
  status.ForEachPayload([&](absl::string_view key, const absl::Cord& value) {
    context.AddTrailingMetadata(std::string(key), std::string(value));
  });
  return {static_cast<grpc::StatusCode>(status.code()), std::string(status.message())};
}

absl::Status FromGrpc(const grpc::Status& status, const grpc::ClientContext& context) {
  absl::Status result(static_cast<absl::StatusCode>(status.error_code()), status.error_message());
  for (const auto& [key, value] : context.GetServerTrailingMetadata()) {
    if (!key.starts_with("grove-")) continue;
    result.SetPayload({key.data(), key.size()},
                      absl::Cord(absl::string_view(value.data(), value.size())));
  }
  return result;
}

}  // namespace grove::rpc
