#include "server/rpc/reflection.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "google/protobuf/descriptor.pb.h"
#include "grpc/reflection/v1/reflection.pb.h"
#include "grpc/reflection/v1alpha/reflection.pb.h"
#include "server/status_macros.h"

namespace grove::rpc {
namespace {

using google::protobuf::DescriptorPool;
using google::protobuf::FileDescriptor;
using grpc::reflection::v1::ServerReflectionRequest;
using grpc::reflection::v1::ServerReflectionResponse;

// Reflection needs no token, so it gets only a small share of the streams.
constexpr size_t kMostReflectionStreams = 64;
constexpr size_t kLargestReflectionRequest = 4096;

// Adds `file` and all that it imports to `files`, with `file` ahead of its imports.
void CollectImports(const FileDescriptor* file, std::vector<const FileDescriptor*>& files) {
  if (std::find(files.begin(), files.end(), file) != files.end()) return;
  files.push_back(file);
  for (int i = 0; i < file->dependency_count(); ++i) CollectImports(file->dependency(i), files);
}

// The services on show, and the files that describe them.
class ApiCatalog {
 public:
  explicit ApiCatalog(std::vector<std::string> services) : services_(std::move(services)) {
    std::vector<const FileDescriptor*> files;
    for (const std::string& service : services_) {
      if (const auto* file = pool_.FindFileContainingSymbol(service)) CollectImports(file, files);
    }
    for (const FileDescriptor* file : files) {
      google::protobuf::FileDescriptorProto proto;
      file->CopyTo(&proto);
      serialized_[file] = proto.SerializeAsString();
    }
  }

  absl::Status Answer(const ServerReflectionRequest& request,
                      ServerReflectionResponse& response) const {
    switch (request.message_request_case()) {
      case ServerReflectionRequest::kListServices:
        for (const std::string& service : services_) {
          response.mutable_list_services_response()->add_service()->set_name(service);
        }
        return absl::OkStatus();
      case ServerReflectionRequest::kFileByFilename:
        return Show(pool_.FindFileByName(request.file_by_filename()), response);
      case ServerReflectionRequest::kFileContainingSymbol:
        return Show(pool_.FindFileContainingSymbol(request.file_containing_symbol()), response);
      case ServerReflectionRequest::kFileContainingExtension:
        return absl::NotFoundError("this server's API has no extensions");
      case ServerReflectionRequest::kAllExtensionNumbersOfType: {
        const std::string& name = request.all_extension_numbers_of_type();
        const auto* type = pool_.FindMessageTypeByName(name);
        if (type == nullptr || !serialized_.contains(type->file())) return Unknown();
        response.mutable_all_extension_numbers_response()->set_base_type_name(name);
        return absl::OkStatus();
      }
      default:
        return absl::UnimplementedError("the request asks nothing that this server knows of");
    }
  }

 private:
  static absl::Status Unknown() {
    return absl::NotFoundError("this server's API has nothing of that name");
  }

  absl::Status Show(const FileDescriptor* wanted, ServerReflectionResponse& response) const {
    if (!serialized_.contains(wanted)) return Unknown();
    std::vector<const FileDescriptor*> files;
    CollectImports(wanted, files);
    for (const FileDescriptor* file : files) {
      response.mutable_file_descriptor_response()->add_file_descriptor_proto(serialized_.at(file));
    }
    return absl::OkStatus();
  }

  const DescriptorPool& pool_ = *DescriptorPool::generated_pool();
  const std::vector<std::string> services_;
  std::map<const FileDescriptor*, std::string> serialized_;
};

struct ReflectionDesk {
  Outlet& outlet;
  ApiCatalog catalog;
  size_t streams = 0;
};

// Reads a question only when the last answer is written, since answers are far the larger.
class ReflectionStream final : public StreamHandler {
 public:
  ReflectionStream(std::shared_ptr<ReflectionDesk> desk, CallId id)
      : desk_(std::move(desk)), id_(id) {
    if (++desk_->streams <= kMostReflectionStreams) return;
    desk_->outlet.Finish(id_, absl::ResourceExhaustedError("too many calls use reflection"));
  }
  ~ReflectionStream() override { --desk_->streams; }

  absl::Status OnMessage(Payload& payload) override {
    ServerReflectionResponse response;
    ServerReflectionRequest& request = *response.mutable_original_request();
    GROVE_RETURN_IF_ERROR(payload.ParseInto(request));
    response.set_valid_host(request.host());
    if (const absl::Status status = desk_->catalog.Answer(request, response); !status.ok()) {
      response.mutable_error_response()->set_error_code(status.raw_code());
      response.mutable_error_response()->set_error_message(std::string(status.message()));
    }
    work_ = Work::kAway;
    desk_->outlet.Send(id_, response);
    desk_->outlet.AwaitDrain(id_);
    return absl::OkStatus();
  }

  Work work() const override { return work_; }

  void OnDrained() override {
    work_ = Work::kDone;
    desk_->outlet.Recall(id_);
  }

 private:
  const std::shared_ptr<ReflectionDesk> desk_;
  const CallId id_;
  Work work_ = Work::kDone;
};

}  // namespace

std::array<const google::protobuf::ServiceDescriptor*, 2> ReflectionServices() {
  return {ServerReflectionRequest::descriptor()->file()->service(0),
          grpc::reflection::v1alpha::ServerReflectionRequest::descriptor()->file()->service(0)};
}

std::map<std::string, Method> ReflectionMethods(Outlet& outlet,
                                                std::vector<std::string> service_names) {
  for (const auto* service : ReflectionServices()) service_names.emplace_back(service->full_name());
  const auto desk = std::make_shared<ReflectionDesk>(
      ReflectionDesk{outlet, ApiCatalog(std::move(service_names))});
  const auto open = [desk](const CallInfo& call) {
    return std::make_unique<ReflectionStream>(desk, call.id);
  };
  // Urgent, since grpcurl cannot send a Halt without it.
  return {{"ServerReflectionInfo",
           {.access = server::Access::kPublic,
            .urgent = true,
            .max_request_bytes = kLargestReflectionRequest,
            .stream = open}}};
}

}  // namespace grove::rpc
