#pragma once

#include <string>
#include <vector>

#include "grove/v1/state.pb.h"
#include "server/fleet/base/context.h"

namespace grove::fleet {

// A tree's latest events, packed into one block. A likeness is the same for events that may be
// folded together, and 0 for one that never is.
class RecentEvents {
 public:
  // Serialized, oldest first.
  std::vector<std::string> List(const Context& context) const;
  bool HasAnySince(size_t likeness, Time time) const;

  void Add(const v1::Event& event, size_t likeness, Time now);
  // Counts a repeat, if there is such an event after the last that could not repeat. So no count
  // spans a halt or a hold.
  bool Fold(size_t likeness, Time now);

 private:
  struct Header {
    size_t likeness = 0;
    Time last;
    uint32_t repeats = 0;
    uint32_t size = 0;  // Of the event, which follows.
  };

  Header HeaderAt(size_t offset) const;
  size_t After(size_t offset) const { return offset + sizeof(Header) + HeaderAt(offset).size; }

  std::vector<char> bytes_;
};

}  // namespace grove::fleet
