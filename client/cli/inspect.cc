// The commands that only read.

#include <algorithm>
#include <limits>

#include "absl/strings/ascii.h"
#include "client/cli/parse.h"
#include "client/cli/render.h"
#include "client/cli/session.h"
#include "client/cli/terminal.h"

namespace grove::cli {
namespace {

// A request for a stretch of the history of a tree, a selector or else the whole fleet.
template <typename Request>
Request OfHistory(const Arguments& arguments) {
  Request request;
  request.set_tree_id(arguments.tree_id);
  if (arguments.tree_id.empty()) {
    request.set_selector(arguments.selector.empty() ? "*" : arguments.selector);
  }
  if (arguments.since) *request.mutable_since() = ToProto(*arguments.since);
  if (arguments.until) *request.mutable_until() = ToProto(*arguments.until);
  return request;
}

}  // namespace

absl::StatusOr<ExitCode> Get(const Session& session, const Arguments& arguments) {
  return session.Show(session.GetWholeTree(arguments.tree_id), [&](const v1::Tree& tree) {
    return RenderTree(tree, SIZE_MAX, arguments.with_ids);
  });
}

absl::StatusOr<ExitCode> List(const Session& session, const Arguments& arguments) {
  v1::ListTreesRequest request;
  request.set_selector(arguments.selector);
  if (v1::Tree::State state{};
      v1::Tree::State_Parse(absl::AsciiStrToUpper(arguments.state), &state)) {
    request.set_state(state);
  }
  return session.Show(session.ReadPages(request, &Controller::ListTrees),
                      [](const v1::ListTreesResponse& reply) {
                        std::vector<const v1::Tree*> trees;
                        for (const v1::Tree& tree : reply.trees()) trees.push_back(&tree);
                        return RenderFleet(trees);
                      });
}

absl::StatusOr<ExitCode> Blackboard(const Session& session, const Arguments& arguments) {
  v1::GetBlackboardRequest request;
  request.set_tree_id(arguments.tree_id);
  request.mutable_keys()->Assign(arguments.keys.begin(), arguments.keys.end());
  return session.Show(session.server().GetBlackboard(request, session.call()), RenderBlackboard);
}

absl::StatusOr<ExitCode> Executors(const Session& session, const Arguments& arguments) {
  v1::ListExecutorsRequest request;
  request.set_tree_id(arguments.tree_id);
  return session.Show(session.ReadPages(request, &Controller::ListExecutors), RenderExecutors);
}

absl::StatusOr<ExitCode> Runs(const Session& session, const Arguments& arguments) {
  if (!arguments.run_id.empty()) {
    v1::GetRunRequest request;
    request.set_tree_id(arguments.tree_id);
    request.set_run_id(arguments.run_id);
    request.set_include_unloaded(arguments.include_unloaded);
    return session.Show(session.server().GetRun(request, session.call()), RenderRun);
  }
  v1::ListRunsRequest request;
  request.set_tree_id(arguments.tree_id);
  request.set_selector(arguments.selector);
  request.set_revision(arguments.revision);
  request.set_include_unloaded(arguments.include_unloaded);
  if (arguments.since) *request.mutable_since() = ToProto(*arguments.since);
  if (arguments.until) *request.mutable_until() = ToProto(*arguments.until);
  if (v1::RunRecord::State state{};
      v1::RunRecord::State_Parse(absl::AsciiStrToUpper(arguments.state), &state)) {
    request.set_state(state);
  }
  return session.Show(
      session.ReadRuns(request, arguments.limit.value_or(20)),
      [&](const auto& reply) { return RenderRuns(reply, !arguments.selector.empty()); });
}

absl::StatusOr<ExitCode> Events(const Session& session, const Arguments& arguments) {
  auto request = OfHistory<v1::ListEventsRequest>(arguments);
  request.set_run_id(arguments.run_id);
  request.set_cursor(arguments.cursor);
  request.set_steps(arguments.steps);
  // A history may be larger than memory, so each page is printed as it comes.
  for (int left = arguments.limit.value_or(std::numeric_limits<int>::max());;) {
    request.set_page_size(std::min(left, kLargestPage));
    const auto page = session.server().ListEvents(request, session.call());
    if (!page.ok()) return page.status();
    left -= page->events_size();
    const bool last = !page->more() || left <= 0;
    std::string lines;
    for (const v1::Event& event : page->events()) lines += RenderDatedEvent(event);
    if (last) {
      lines += (page->more() ? "more after --cursor " : "no more after --cursor ") +
               Printable(page->next_cursor()) + "\n";
    }
    session.Print(*page, lines);
    if (last || !std::cout.good()) return kExitOk;
    request.set_cursor(page->next_cursor());
  }
}

absl::StatusOr<ExitCode> Outcomes(const Session& session, const Arguments& arguments) {
  return session.Show(
      session.server().GetOutcomes(OfHistory<v1::GetOutcomesRequest>(arguments), session.call()),
      RenderOutcomes);
}

absl::StatusOr<ExitCode> Resources(const Session& session, const Arguments& /*arguments*/) {
  return session.Show(session.ReadPages(v1::ListResourcesRequest(), &Controller::ListResources),
                      RenderResources);
}

absl::StatusOr<ExitCode> Revisions(const Session& session, const Arguments& arguments) {
  if (arguments.revision.empty()) {
    return session.Show(session.ReadPages(v1::ListRevisionsRequest(), &Controller::ListRevisions),
                        RenderRevisions);
  }
  v1::GetRevisionRequest request;
  request.set_revision(arguments.revision);
  return session.Show(session.server().GetRevision(request, session.call()), RenderRevision);
}

absl::StatusOr<ExitCode> Holds(const Session& session, const Arguments& /*arguments*/) {
  return session.Show(session.server().ListHolds({}, session.call()), RenderHolds);
}

}  // namespace grove::cli
