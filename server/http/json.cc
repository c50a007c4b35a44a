#include "server/http/json.h"

#include <memory>
#include <nlohmann/json.hpp>

#include "google/protobuf/util/json_util.h"

namespace grove::server::http {

std::string Json(const google::protobuf::Message& message) {
  // With its large values out of their wire form.
  const std::unique_ptr<google::protobuf::Message> whole(message.New());
  std::string json;
  const bool written = whole->ParseFromString(message.SerializeAsString()) &&
                       google::protobuf::util::MessageToJsonString(*whole, &json).ok();
  return written ? json : "null";
}

std::string Quoted(const std::string& text) {
  return nlohmann::json(text).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

}  // namespace grove::server::http
