#pragma once

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

#include "tests/simulation/world.h"

namespace grove::simulation {

// Which machine can reach which. As with TCP, what a cut holds up arrives once it has healed.
class Network {
 public:
  explicit Network(World& world) : world_(world) {}

  void CutOneWay(const std::string& from, const std::string& to, Duration span) {
    world_.Note("{} cannot reach {} for {} ms", from, to, span / Ms(1));
    world_.Trouble(span + kLongestBackOff);
    std::erase_if(cuts_, [&](const Severance& cut) { return cut.until <= world_.now(); });
    cuts_.push_back({from, to, world_.now() + span});
  }

  // One way, the other, or both.
  void Cut(const std::string& a, const std::string& b, Duration span) {
    const int64_t ways = world_.Pick(0, 3);
    if (ways != 0) CutOneWay(a, b, span);
    if (ways != 1) CutOneWay(b, a, span);
  }

  // When something that is sent now gets going.
  Time Departure(std::string_view from, std::string_view to) {
    Time time = world_.now();
    for (const Severance& cut : cuts_) {
      if (cut.until > time && cut.from == from && cut.to == to) time = cut.until;
    }
    return time == world_.now() ? time : time + world_.Between(Ms(0), kLongestBackOff);
  }

  // Between servers, or a server and the database.
  Time Arrival(std::string_view from, std::string_view to) {
    const bool slow = world_.lags() && world_.Chance(1);
    return Departure(from, to) + world_.Between(Ms(0), slow ? Ms(300) : Ms(2));
  }

 private:
  static constexpr Duration kLongestBackOff = Ms(200);

  struct Severance {
    std::string from;
    std::string to;
    Time until;
  };

  World& world_;
  std::vector<Severance> cuts_;
};

}  // namespace grove::simulation
