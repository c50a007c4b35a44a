#include "grove/client/connection.h"

#include <cstdlib>

namespace grove {

ConnectionOptions ConnectionOptions::FromEnvironment() {
  const auto read = [](const char* name, std::string& field) {
    const char* value = std::getenv(name);
    if (value != nullptr && *value != '\0') field = value;
  };
  ConnectionOptions options;
  read("GROVE_SERVER", options.address);
  read("GROVE_FLEET", options.fleet);
  read("GROVE_TOKEN", options.token);
  read("GROVE_CA", options.ca_file);
  read("GROVE_CERT", options.cert_file);
  read("GROVE_KEY", options.key_file);
  return options;
}

}  // namespace grove
