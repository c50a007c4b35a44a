#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/time/time.h"
#include "grove/client/clock.h"
#include "grove/client/connection.h"

namespace grove::cli {

// The command line, parsed. Each command reads the fields that it has options for.
struct Arguments {
  ConnectionOptions connection = ConnectionOptions::FromEnvironment();
  std::optional<Duration> timeout;
  bool json = false;

  std::string tree_id;
  std::string selector;
  std::string run_id;
  std::string hold_id = "manual";
  std::string execution_id;
  std::string reason;
  std::string outcome;
  std::string state;
  std::string main_tree;
  std::string revision;
  std::string resource;
  std::string leaf;
  std::string node;
  std::string cursor;
  std::vector<std::string> files;
  std::vector<std::string> keys;
  std::vector<std::string> irreversible;
  std::vector<std::string> stages;
  std::vector<std::string> tree_files;
  std::optional<std::string> export_file;  // Empty for stdout.

  // Each element is KEY=VALUE.
  std::vector<std::string> values;
  std::vector<std::string> inputs;
  std::vector<std::string> on_expiry;
  std::vector<std::string> labels;

  std::optional<Duration> ttl;
  std::optional<Duration> wait;
  std::optional<Duration> period;
  std::optional<Duration> tick_timeout;
  std::optional<Duration> answer_timeout;
  std::optional<Duration> action_time;
  std::optional<Duration> held_for;
  std::optional<Duration> time_limit;
  std::optional<absl::Time> since;
  std::optional<absl::Time> until;
  std::optional<int> limit;
  std::optional<uint32_t> node_id;
  uint64_t stop_number = 0;
  int priority = 0;
  int capacity = 1;
  int runs = 20;
  double tolerance = 5;  // In percent.

  bool strict = false;
  bool replace = false;
  bool exactly_once = false;
  bool wait_for_end = false;
  bool when_idle = false;
  bool fresh = false;
  bool queue = false;
  bool preempt = false;
  bool steps = false;
  bool include_unloaded = false;
  bool with_ids = false;
  bool back = false;
  std::optional<bool> freeze_timers;
};

}  // namespace grove::cli
