#include "server/http/json.h"

#include <memory>
#include <nlohmann/json.hpp>

#include "google/protobuf/io/coded_stream.h"
#include "google/protobuf/io/zero_copy_stream_impl_lite.h"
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

std::string Bytes(const google::protobuf::Message& message) {
  std::string bytes;
  google::protobuf::io::StringOutputStream stream(&bytes);
  google::protobuf::io::CodedOutputStream coded(&stream);
  coded.SetSerializationDeterministic(true);
  const bool written = message.SerializeToCodedStream(&coded);
  coded.Trim();
  return written ? bytes : "";
}

std::string Quoted(const std::string& text) {
  return nlohmann::json(text).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

}  // namespace grove::server::http
