// `grove trace`.

#include <fstream>

#include "client/cli/session.h"
#include "client/cli/terminal.h"
#include "client/cli/trace_story.h"

namespace grove::cli {
namespace {

absl::StatusOr<RunHistory> ReadHistory(const Session& session, const Arguments& arguments) {
  constexpr int kEventsPerPage = 1000;
  v1::GetRunRequest which;
  which.set_tree_id(arguments.tree_id);
  which.set_run_id(arguments.run_id);
  // The record comes first, so that the events reach at least as far as it does.
  absl::StatusOr<v1::RunRecord> run = session.server().GetRun(which, session.call());
  if (!run.ok()) return run.status();
  RunHistory history{*std::move(run)};

  v1::ListEventsRequest request;
  request.set_tree_id(arguments.tree_id);
  request.set_run_id(history.run.run_id());
  request.set_steps(true);
  request.set_page_size(kEventsPerPage);
  for (bool more = true; more;) {
    const auto page = session.server().ListEvents(request, session.call());
    if (!page.ok()) return page.status();
    history.events.insert(history.events.end(), page->events().begin(), page->events().end());
    request.set_cursor(page->next_cursor());
    more = page->more();
  }
  KeepLastRun(history.events);
  return history;
}

absl::StatusOr<ExitCode> Export(const Session& session, const RunHistory& history,
                                const std::string& file) {
  std::optional<v1::Revision> revision;
  if (!history.run.revision().empty()) {
    v1::GetRevisionRequest request;
    request.set_revision(history.run.revision());
    absl::StatusOr<v1::Revision> found = session.server().GetRevision(request, session.call());
    if (!found.ok() && !absl::IsNotFound(found.status())) return found.status();
    if (found.ok()) revision = *std::move(found);
  }
  const ExportedCase exported = ExportCase(history, revision);
  std::ofstream named;
  if (!file.empty()) named.open(file);
  if (!((file.empty() ? std::cout : named) << exported.text << std::flush)) {
    std::cerr << "grove: cannot write " << (file.empty() ? "the case" : Printable(file)) << "\n";
    return kExitFailure;
  }
  for (const std::string& reason : exported.inexact) {
    std::cerr << "grove: the replay is not exact: " << Printable(reason) << "\n";
  }
  return kExitOk;
}

}  // namespace

absl::StatusOr<ExitCode> Trace(const Session& session, const Arguments& arguments) {
  const absl::StatusOr<RunHistory> history = ReadHistory(session, arguments);
  if (!history.ok()) return history.status();
  if (arguments.export_file) return Export(session, *history, *arguments.export_file);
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
