#pragma once

#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "grove/v1/state.pb.h"
#include "server/fleet/base/types.h"

// Why a tree does not move on. One list of obstacles both restrains the reconciler and answers
// GetTree, so that the two cannot disagree.
namespace grove::fleet {

class Station;
struct Execution;

// Its pointers and views last until the station next changes.
struct Obstacle {
  v1::WaitingFor::Kind kind = v1::WaitingFor::KIND_UNSPECIFIED;
  uint8_t restraints = 0;
  Time since;
  NodeId node = kNoNode;
  std::string_view key;
  const Execution* execution = nullptr;
  const v1::Hold* pause = nullptr;
  std::string_view resource;
  uint32_t urgency = 0;  // See v1::WaitingFor.
  uint32_t place = 0;    // In the order of the API, on which released programs rely.
};

struct ObstacleSum {
  uint8_t restraints = 0;
  uint32_t kinds = 0;          // A bit for each v1::WaitingFor::Kind.
  uint32_t held_kinds = 0;     // The same, of those that make the tree HELD.
  uint32_t urgency = 0;        // The highest.
  uint32_t digest = 0;         // Changes when one obstacle of several of a kind comes or goes.
  uint32_t expiry_digest = 0;  // The same, of the values whose ttl has passed.
};

ObstacleSum SumObstacles(const Station& station);

// For people: what makes the tree HELD or, given a restraint, what has that.
std::string ExplainObstacles(const Station& station, uint8_t restraint = 0);

using WaitingList = google::protobuf::RepeatedPtrField<v1::WaitingFor>;

// The most urgent ones, within a bound, or only the stops and clean-ups that it owes.
void ListObstacles(const Station& station, WaitingList& out);
void ListOwed(const Station& station, WaitingList& out);

}  // namespace grove::fleet
