#pragma once

#include <array>
#include <functional>
#include <map>
#include <memory>
#include <string>

#include "grove/v1/robot_service.pb.h"
#include "server/fleet/fleet.h"
#include "tests/simulation/world.h"

namespace grove::simulation {

class Host;

// One gRPC stream. Each direction keeps its order, and delivers a prefix of what was sent.
struct Link {
  enum Direction { kUp, kDown };

  // Runs `arrive` after the delay of the moment, unless the link has broken by then.
  static void Carry(World& world, const std::shared_ptr<Link>& link, Direction direction,
                    std::function<void()> arrive) {
    const bool slow = world.lags() && world.Chance(3);
    Time& free_at = link->free_at[direction];
    free_at = std::max(free_at, world.now() + world.Between(Ms(0), slow ? Ms(300) : Ms(4)));
    world.At(free_at, [link, arrive = std::move(arrive)] {
      if (!link->broken) arrive();
    });
  }

  fleet::StreamId id = 0;
  std::string process;
  std::array<Time, 2> free_at = {};  // A stall moves these ahead.
  bool broken = false;

  Host* host = nullptr;  // Once one has taken it.
  uint64_t epoch = 0;    // That it was welcomed in.
  int boot = 0;          // Of its host.
  int on_its_way = 0;    // Messages from the host.
  bool server_closed = false;
  bool welcomed = false;
  bool hung_up = false;
  bool draining = false;  // The server waits for what it has sent to arrive.

  std::function<void(const v1::ExecuteResponse&)> on_command;
  std::function<void(const v1::FeedResponse&)> on_answer;
  std::function<void(fleet::Fleet&)> on_drained;  // At the server.
  std::function<void()> on_closed;
};

using Links = std::map<fleet::StreamId, std::shared_ptr<Link>>;

}  // namespace grove::simulation
