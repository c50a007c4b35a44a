#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "grove/v1/state.pb.h"
#include "server/fleet/base.h"

// Why a tree does not move on. One list of reasons both governs the reconciler and answers GetTree,
// so that the two cannot disagree.
namespace grove::fleet {

struct Execution;

// What an obstacle does, as bits.
enum Force : uint8_t {
  kBarsActions = 1,
  kHaltsActions = 2,
  kBarsInstants = 4,
  kHaltsInstants = 8,
};

// Its pointers and views last until the station next changes.
struct Obstacle {
  v1::WaitingFor::Kind kind = v1::WaitingFor::KIND_UNSPECIFIED;
  uint8_t force = 0;
  Time since;
  NodeId node = kNoNode;
  std::string_view key;
  const Execution* execution = nullptr;
  const v1::Hold* pause = nullptr;
};

void ForEachObstacle(const Station& station, absl::FunctionRef<void(const Obstacle&)> visit);

// A station's obstacles, summed up.
struct Holds {
  bool Has(Force bit) const { return (force & bit) != 0; }

  uint8_t force = 0;
  uint32_t kinds = 0;       // A bit for each v1::WaitingFor::Kind.
  uint32_t hold_kinds = 0;  // The same, of those that make the tree HELD.
};

Holds SumObstacles(const Station& station);

// For people: what makes the tree HELD or, given `force`, what has that force.
std::string ExplainHolds(const Station& station, uint8_t force = 0);

v1::WaitingFor ToProto(const Station& station, const Obstacle& obstacle);

}  // namespace grove::fleet
