#include "server/fleet/base/context.h"

#include <fmt/format.h>

#include <algorithm>

#include "google/protobuf/util/time_util.h"

namespace grove::fleet {

std::string Context::NewId() {
  constexpr uint64_t kFortyBits = (uint64_t{1} << 40) - 1;
  return fmt::format("{:010x}-{:x}", boot_id_ & kFortyBits, ++ids_issued_);
}

google::protobuf::Timestamp Context::Wall(Time time) const {
  return google::protobuf::util::TimeUtil::NanosecondsToTimestamp(
      (time.time_since_epoch() + wall_offset).count());
}

google::protobuf::Timestamp Context::WallOfPast(Time time) const {
  const auto era = std::ranges::find_if(eras, [&](const Era& each) { return time <= each.end; });
  return Wall(era == eras.end() ? time : time - std::max(wall_offset - era->wall_offset, {}));
}

void Context::InSlices(std::function<bool()> step) {
  const Duration slice_end = ReadStopwatch() + kSlice;
  while (step()) {
    if (ReadStopwatch() < slice_end) continue;
    return waits.At(now, [this, step = std::move(step)]() mutable { InSlices(std::move(step)); });
  }
}

}  // namespace grove::fleet
