#pragma once

#include <string>
#include <string_view>

#include "server/fleet/base/types.h"

namespace grove::fleet {

// Digests are stored, so they hash an encoding of our own: Protobuf's is not canonical.
class Digest {
 public:
  void Add(std::string_view part);
  void Add(int64_t number) { Add(std::to_string(number)); }
  void Add(const PortValues& fields);
  void Add(const Value& value);

  // The SHA-256 of all that was added.
  std::string Finish() const;

 private:
  std::string text_;
};

}  // namespace grove::fleet
