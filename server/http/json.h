#pragma once

#include <string>

#include "google/protobuf/message.h"

namespace grove::server::http {

// "null" for a message that JSON cannot hold.
std::string Json(const google::protobuf::Message& message);
// The same for equal messages, whatever the order of their maps.
std::string Bytes(const google::protobuf::Message& message);
// As a JSON string.
std::string Quoted(const std::string& text);

}  // namespace grove::server::http
