#pragma once

#include <map>
#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace grove::store::postgres {

struct Url {
  // libpq chooses what is empty.
  struct Host {
    std::string name;  // Or a socket's directory.
    std::string address;
    std::string port;
  };

  // An error quotes nothing of `text`, any part of which may be a misplaced password.
  static absl::StatusOr<Url> Parse(const std::string& text);

  // The hosts and the database's name.
  std::string Describe() const;

  std::vector<Host> hosts;                      // At least one.
  std::map<std::string, std::string> settings;  // libpq's other keywords.
};

}  // namespace grove::store::postgres
