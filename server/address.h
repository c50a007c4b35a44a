#pragma once

#include <string>

#include "absl/status/statusor.h"

namespace grove::server {

// Where to listen.
struct Address {
  // HOST:PORT, with an IPv6 host in brackets.
  static absl::StatusOr<Address> Parse(const std::string& text);

  bool IsLoopback() const;
  std::string ToString() const;

  std::string host;  // With no brackets.
  int port = 0;
};

}  // namespace grove::server
