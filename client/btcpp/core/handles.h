#pragma once

#include <list>
#include <map>
#include <string>
#include <tuple>

#include "grove/btcpp/core/node.h"

namespace grove::btcpp::core {

// Keeps C++ objects on the robot, and stands a small JSON object in for each. The server never
// says that a key has let go of one, so each port keeps those that were last written or read.
// Not thread-safe.
class Handles {
 public:
  explicit Handles(size_t per_port);

  Value Export(const Place& place, const std::string& port, Datum datum);
  // Fails for a handle whose object is gone.
  absl::StatusOr<Datum> Import(const Value& value);

 private:
  using Ids = std::list<std::string>;  // The least recently used first.
  struct Kept {
    Object object;
    Ids* siblings;
    Ids::iterator position;
  };

  const size_t per_port_;
  const std::string prefix_;  // Tells this process's handles from an earlier one's.
  uint64_t count_ = 0;
  std::map<std::tuple<std::string, uint32_t, std::string>, Ids> by_port_;
  std::map<std::string, Kept> kept_;
};

}  // namespace grove::btcpp::core
