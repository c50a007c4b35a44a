#pragma once

#include <string>

#include "google/protobuf/message.h"

namespace grove::server::http {

// "null" for a message that JSON cannot hold.
std::string Json(const google::protobuf::Message& message);
// As a JSON string.
std::string Quoted(const std::string& text);

}  // namespace grove::server::http
