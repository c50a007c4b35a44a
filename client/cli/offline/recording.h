#pragma once

#include <array>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "client/cli/offline/field_reader.h"
#include "grove/engine/tree.h"

// What a case has when it replays a run that a server recorded. docs/tracing.md gives the format.
namespace grove::cli {

struct Replay {
  std::string fingerprint;  // Of the tree that ran. If empty, any tree is taken for it.
};

struct RecordedStep {
  enum class Tick : uint8_t { kRoot, kOnce, kContinue, kDrop, kTimers };
  struct Result {
    std::string leaf;
    std::string node;  // A path, or empty.
    engine::Answer answer;
  };

  std::optional<engine::Snapshot> state;  // Its deadlines count from the step's time.
  std::map<std::string, engine::PortValues> set_in;
  std::map<std::string, engine::LeafKind> offers;
  std::vector<Result> results;
  Tick tick = Tick::kRoot;
  std::string wait_at;
};

inline constexpr std::array<std::string_view, 7> kRecordedFields = {
    "state", "restart", "set_in", "offers", "results", "tick", "wait_at"};

// Nothing if the case is no replay.
std::optional<Replay> ReadReplay(const Json& scenario, FieldReader& reader);
RecordedStep ReadRecorded(const Json& step, FieldReader& reader);

// Changes with a tree's nodes and their attributes, but not with the layout of its XML.
std::string Fingerprint(const engine::Program& program);

}  // namespace grove::cli
