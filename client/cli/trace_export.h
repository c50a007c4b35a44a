#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "client/cli/offline/json.h"
#include "grove/v1/tree_service.pb.h"

namespace grove::cli {

// What a server has kept of one run.
struct RunHistory {
  v1::RunRecord run;
  std::vector<v1::Event> events;  // Oldest first, with the steps.
};

// The methods of TreeService that a run is read by.
class HistorySource {
 public:
  virtual absl::StatusOr<v1::RunRecord> GetRun(const v1::GetRunRequest& request) const = 0;
  virtual absl::StatusOr<v1::ListEventsResponse> ListEvents(
      const v1::ListEventsRequest& request) const = 0;
  virtual absl::StatusOr<v1::Revision> GetRevision(const v1::GetRevisionRequest& request) const = 0;

 protected:
  ~HistorySource() = default;
};

absl::StatusOr<RunHistory> ReadHistory(const HistorySource& source, const v1::GetRunRequest& which);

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
absl::StatusOr<ExportedCase> ExportCase(const HistorySource& source, const RunHistory& history);

}  // namespace grove::cli
