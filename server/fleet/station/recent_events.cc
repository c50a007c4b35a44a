#include "server/fleet/station/recent_events.h"

#include <cstring>
#include <tuple>

namespace grove::fleet {

RecentEvents::Header RecentEvents::HeaderAt(size_t offset) const {
  Header header;
  std::memcpy(&header, &bytes_[offset], sizeof header);
  return header;
}

std::vector<std::string> RecentEvents::List(const Context& context) const {
  std::vector<std::string> events;
  for (size_t offset = 0; offset < bytes_.size(); offset = After(offset)) {
    const Header header = HeaderAt(offset);
    events.emplace_back(&bytes_[offset + sizeof header], header.size);
    if (header.repeats == 0) continue;
    v1::Event count;
    count.set_count(header.repeats + 1);
    *count.mutable_last_time() = context.Wall(header.last);
    std::ignore = count.AppendToString(&events.back());
  }
  return events;
}

bool RecentEvents::HasAnySince(size_t likeness, Time time) const {
  for (size_t offset = 0; offset < bytes_.size(); offset = After(offset)) {
    if (HeaderAt(offset).likeness == likeness && HeaderAt(offset).last >= time) return true;
  }
  return false;
}

void RecentEvents::Add(const v1::Event& event, size_t likeness, Time now) {
  constexpr int kEventsKept = 32;
  int count = 0;
  for (size_t offset = 0; offset < bytes_.size(); offset = After(offset)) ++count;
  if (count == kEventsKept) {
    bytes_.erase(bytes_.begin(), bytes_.begin() + static_cast<ptrdiff_t>(After(0)));
  }
  const Header header = {likeness, now, 0, static_cast<uint32_t>(event.ByteSizeLong())};
  const size_t offset = bytes_.size();
  bytes_.reserve(offset + sizeof header + header.size);  // And no more, as most trees are quiet.
  bytes_.resize(offset + sizeof header + header.size);
  std::memcpy(&bytes_[offset], &header, sizeof header);
  std::ignore = event.SerializeWithCachedSizesToArray(
      reinterpret_cast<uint8_t*>(&bytes_[offset + sizeof header]));
}

bool RecentEvents::Fold(size_t likeness, Time now) {
  size_t found = SIZE_MAX;
  for (size_t offset = 0; offset < bytes_.size(); offset = After(offset)) {
    if (HeaderAt(offset).likeness == 0) found = SIZE_MAX;
    if (HeaderAt(offset).likeness == likeness) found = offset;
  }
  if (found == SIZE_MAX) return false;
  Header header = HeaderAt(found);
  ++header.repeats;
  header.last = now;
  std::memcpy(&bytes_[found], &header, sizeof header);
  return true;
}

}  // namespace grove::fleet
