#pragma once

#include <atomic>
#include <cstdint>

namespace grove::rpc {

// What the Triage shares with the fleets, on whichever threads they are.
struct Pacing {
  std::atomic<bool> wanted = false;  // Feeders are to send fewer messages.
  // By feeders that did, since the load was last measured.
  std::atomic<uint32_t> messages_saved = 0;
};

}  // namespace grove::rpc
