#include "server/http/remote.h"

#include <algorithm>
#include <memory>

#include "google/protobuf/util/json_util.h"
#include "grove/v1/tree_service.pb.h"
#include "server/http/json.h"
#include "server/status_macros.h"

namespace grove::server::http {
namespace {

using google::protobuf::Message;

constexpr std::chrono::seconds kCallPatience(10);
constexpr std::string_view kActions[] = {"ClearBreakpoint", "Continue",      "Halt",
                                         "Pause",           "Release",       "Resolve",
                                         "Resume",          "SetBlackboard", "SetBreakpoint"};

const google::protobuf::MethodDescriptor* FindMethod(const std::string& name) {
  return v1::TickRequest::descriptor()->file()->service(0)->FindMethodByName(name);
}

std::unique_ptr<Message> NewMessage(const google::protobuf::Descriptor* type) {
  return std::unique_ptr<Message>(
      google::protobuf::MessageFactory::generated_factory()->GetPrototype(type)->New());
}

absl::StatusOr<std::string> CallWithJson(const Remote& remote, bool allowed,
                                         const std::string& name, const std::string& json) {
  const google::protobuf::MethodDescriptor* method = FindMethod(name);
  if (!allowed || method == nullptr) return absl::NotFoundError("the console has no such call");
  const std::unique_ptr<Message> request = NewMessage(method->input_type());
  if (const auto parsed = google::protobuf::util::JsonStringToMessage(json, request.get());
      !parsed.ok()) {
    return absl::InvalidArgumentError(std::string(parsed.message()));
  }
  const std::unique_ptr<Message> response = NewMessage(method->output_type());
  GROVE_RETURN_IF_ERROR(remote.Call(name, *request, *response));
  return Json(*response);
}

}  // namespace

absl::StatusOr<std::string> Remote::Ask(const std::string& method,
                                        const std::string& request) const {
  return CallWithJson(*this, method.starts_with("Get") || method.starts_with("List"), method,
                      request);
}

absl::StatusOr<std::string> Remote::Act(const std::string& method,
                                        const std::string& request) const {
  return CallWithJson(*this, std::ranges::count(kActions, method) > 0, method, request);
}

absl::Status Remote::Call(const std::string& method, const Message& request,
                          Message& response) const {
  return gateway.Call(origin, *FindMethod(method), request, response, kCallPatience);
}

}  // namespace grove::server::http
