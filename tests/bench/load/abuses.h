#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "tests/bench/load/support.h"

namespace grove::bench {

// The tokens of the server under abuse. The robot's trees are "rogue-*".
inline constexpr char kControllerToken[] = "benchmark-controller-token";
inline constexpr char kRogueToken[] = "benchmark-rogue-robot-token";

inline constexpr int kBystanders = 400;
inline constexpr Duration kAbuseSpan = 10s;
// At the default limits, in MiB.
inline constexpr double kStreamMib = 8;

// A load that is within every limit of one request, and could yet harm other trees.
struct Abuse {
  // One round. A refusal is a fair answer to it, and is only noted.
  using Deed = std::function<absl::Status(int round)>;

  std::string title;
  // What the documented limits add up to for this load.
  double memory_mib = 0;
  // Sets the scene, as a controller.
  Deed (*prepare)(const ConnectionOptions& connection) = nullptr;
  std::vector<std::string> server_flags;
  // What an honest client must still be able to do afterwards, if anything.
  std::string need;
  absl::Status (*try_need)(const ConnectionOptions& connection) = nullptr;
  // Guarded trees labelled fleet=victims, on which the deed works and whose halts are timed too.
  int victims = 0;
};

// By the name of the scenario.
std::map<std::string, Abuse> Abuses();

}  // namespace grove::bench
