// `grove trace`.

#include <fstream>

#include "client/cli/session.h"
#include "client/cli/terminal.h"
#include "client/cli/trace_story.h"

namespace grove::cli {
namespace {

class ServerHistory final : public HistorySource {
 public:
  explicit ServerHistory(const Session& session) : session_(session) {}

  absl::StatusOr<v1::RunRecord> GetRun(const v1::GetRunRequest& request) const override {
    return session_.server().GetRun(request, session_.call());
  }
  absl::StatusOr<v1::ListEventsResponse> ListEvents(
      const v1::ListEventsRequest& request) const override {
    return session_.server().ListEvents(request, session_.call());
  }
  absl::StatusOr<v1::Revision> GetRevision(const v1::GetRevisionRequest& request) const override {
    return session_.server().GetRevision(request, session_.call());
  }

 private:
  const Session& session_;
};

absl::StatusOr<ExitCode> Export(const absl::StatusOr<ExportedCase>& exported,
                                const std::string& file) {
  if (!exported.ok()) return exported.status();
  std::ofstream named;
  if (!file.empty()) named.open(file);
  if (!((file.empty() ? std::cout : named) << exported->text << std::flush)) {
    std::cerr << "grove: cannot write " << (file.empty() ? "the case" : Printable(file)) << "\n";
    return kExitFailure;
  }
  for (const std::string& reason : exported->inexact) {
    std::cerr << "grove: the replay is not exact: " << Printable(reason) << "\n";
  }
  return kExitOk;
}

}  // namespace

absl::StatusOr<ExitCode> Trace(const Session& session, const Arguments& arguments) {
  v1::GetRunRequest which;
  which.set_tree_id(arguments.tree_id);
  which.set_run_id(arguments.run_id);
  const ServerHistory source(session);
  const absl::StatusOr<RunHistory> history = ReadHistory(source, which);
  if (!history.ok()) return history.status();
  if (arguments.export_file) return Export(ExportCase(source, *history), *arguments.export_file);
  if (!arguments.json) {
    std::cout << TellStory(*history);
    return kExitOk;
  }
  Json events = Json::array();
  for (const v1::Event& event : history->events) {
    events.push_back(ToJsonObject(event));
    if (event.kind() == v1::Event::STEP) events.back()["step"] = StepOf(event);
  }
  std::cout << ToLine({{"run", ToJsonObject(history->run)}, {"events", events}}) << "\n";
  return kExitOk;
}

}  // namespace grove::cli
