#pragma once

#include <string>
#include <vector>

#include "grove/v1/state.pb.h"

// What the dashboard and the metrics see beyond the API. Each is cheap to copy out.
namespace grove::fleet {

struct TreeBrief {
  std::string id;
  v1::Tree::State state = v1::Tree::STATE_UNSPECIFIED;
  uint32_t reasons = 0;  // A bit for each v1::WaitingFor::Kind.
  uint32_t urgency = 0;  // The highest of them.
  uint32_t queued = 0;   // Runs.
  std::string revision;
  std::string pending_revision;
};

struct TreeGlimpse {
  v1::Tree tree;  // With no nodes or events.
  v1::RunRecord
      run;  // The latest, unless it is over and the tree has been reset or replaced since.
  std::string digest;               // Of its source.
  std::string statuses;             // For each node, the digit of its v1::NodeStatus.
  std::vector<std::string> events;  // Serialized, with the COMMAND events.
};

// How many of each the fleet keeps in memory.
struct Footprint {
  size_t stations = 0;
  size_t executors = 0;
  size_t early_trees = 0;
  size_t waits = 0;
};

struct ExecutorCounts {
  int connected = 0;
  int disconnected = 0;
  int lost = 0;
};

}  // namespace grove::fleet
