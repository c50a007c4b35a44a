#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "client/cli/offline/json.h"
#include "client/cli/offline/recording.h"
#include "grove/engine/compile.h"
#include "grove/engine/tree.h"

namespace grove::cli {

// One case of `grove sim`. docs/testing-trees.md gives the format.
struct Scenario {
  enum class OnInterrupt : uint8_t { kAsk, kResume, kFail };
  struct Leaf {
    engine::LeafKind kind = engine::LeafKind::kAction;
    std::vector<engine::NodeStatus> answers;  // Not empty.
    engine::PortValues outputs;
    OnInterrupt on_interrupt = OnInterrupt::kAsk;
    bool irreversible = false;
  };
  struct Step {
    std::optional<engine::PortValues> inputs;  // These two are for the run that it begins.
    bool fresh = false;
    std::map<std::string, bool> busy;  // By resource, until a step changes it.
    engine::PortValues set;
    std::vector<std::string> expire;
    std::map<std::string, engine::Answer> finish;
    engine::Duration advance{};
    bool halt = false;
    std::optional<bool> paused;  // Each of these two lasts until a step changes it.
    std::optional<bool> robot_lost;
    std::map<std::string, std::optional<engine::Answer>> resolve;  // Nothing for a retry.
    Json expect = Json::object();
    RecordedStep recorded;  // Only in a replay.
  };

  std::string name;
  engine::Source source;
  std::map<std::string, Leaf, std::less<>> leaves;
  std::vector<Step> steps;
  Json expect = Json::object();  // Of the last step, but with the calls of all.
  std::optional<Replay> replay;
  bool exactly_once = false;
  bool expect_load_error = false;
  bool holds = false;  // Whether actions are started and halted as a server would.
  bool freeze_timers_when_held = false;
  bool orders = false;  // Whether the trace has each run's outputs and causes.
  std::vector<std::string> warnings;
};

// `folder` is where the case's `files` are. The files of `tree`, if any, take the place of its own.
absl::StatusOr<Scenario> ParseScenario(std::string_view text, const std::string& folder,
                                       const std::vector<std::string>& tree = {});

}  // namespace grove::cli
