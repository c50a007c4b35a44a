#pragma once

#include <optional>
#include <string>
#include <vector>

#include "client/cli/offline/json.h"
#include "grove/v1/state.pb.h"

namespace grove::cli {

// What a server has kept of one run.
struct RunHistory {
  v1::RunRecord run;
  std::vector<v1::Event> events;  // Oldest first, with the steps.
};

// Drops the events of any earlier run that had the same ID.
void KeepLastRun(std::vector<v1::Event>& events);

// With the fields named as in the proto files.
Json ToJsonObject(const google::protobuf::Message& message);
// Of a STEP event. An empty object if it cannot be read.
Json StepOf(const v1::Event& event);

struct ExportedCase {
  std::string text;                  // A `grove sim` case, with a line for each step and call.
  std::vector<std::string> inexact;  // Why it may not replay as the run went. The case has it too.
};

// `revision` is from GetRevision, or nothing if the server no longer has it.
ExportedCase ExportCase(const RunHistory& history, const std::optional<v1::Revision>& revision);

}  // namespace grove::cli
