#include "server/fleet/fleet.h"

#include <fmt/core.h>

#include "google/protobuf/util/time_util.h"

namespace grove::fleet {

Fleet::Fleet(Environment& environment, const Limits& limits, bool durable, uint64_t boot_id)
    : environment(environment), limits(limits), ledger(*this, durable), boot_id_(boot_id) {}

void Fleet::AdvanceTo(Time time) {
  now = std::max(now, time);
  if (alarms.next() <= now) {
    const Duration slice_end = ReadStopwatch() + kSlice;
    while (alarms.RingOne(now) && ReadStopwatch() < slice_end) {
    }
  }
  stations.Sweep();
  executors.Sweep();
}

std::string Fleet::NewId() {
  constexpr uint64_t kFortyBits = (uint64_t{1} << 40) - 1;
  return fmt::format("{:010x}-{:x}", boot_id_ & kFortyBits, ++ids_issued_);
}

google::protobuf::Timestamp Fleet::Wall(Time time) const {
  return google::protobuf::util::TimeUtil::NanosecondsToTimestamp(
      (time.time_since_epoch() + wall_offset).count());
}

}  // namespace grove::fleet
