// The commands that only read.

#include "absl/strings/ascii.h"
#include "client/cli/render.h"
#include "client/cli/session.h"

namespace grove::cli {
namespace {

constexpr int kLargestPage = 1000;

// Merges pages into one reply until the last, or until `enough` of it.
template <typename Request, typename Reply, typename Enough>
absl::StatusOr<Reply> ReadPages(const Session& session, Request request,
                                absl::StatusOr<Reply> (Controller::*list)(const Request&,
                                                                          const CallOptions&) const,
                                Enough enough) {
  Reply all;
  request.set_page_size(kLargestPage);
  do {
    absl::StatusOr<Reply> page = (session.server().*list)(request, session.call());
    if (!page.ok()) return page;
    all.MergeFrom(*page);
    request.set_page_token(page->next_page_token());
  } while (!request.page_token().empty() && !enough(all));
  all.clear_next_page_token();
  return all;
}

constexpr auto kNeverEnough = [](const auto&) { return false; };

}  // namespace

absl::StatusOr<ExitCode> Get(const Session& session, const Arguments& arguments) {
  return session.Show(session.GetWholeTree(arguments.tree_id),
                      [](const v1::Tree& tree) { return RenderTree(tree); });
}

absl::StatusOr<ExitCode> List(const Session& session, const Arguments& arguments) {
  v1::ListTreesRequest request;
  request.set_selector(arguments.selector);
  if (v1::Tree::State state{};
      v1::Tree::State_Parse(absl::AsciiStrToUpper(arguments.state), &state)) {
    request.set_state(state);
  }
  return session.Show(ReadPages(session, request, &Controller::ListTrees, kNeverEnough),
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
  return session.Show(ReadPages(session, request, &Controller::ListExecutors, kNeverEnough),
                      RenderExecutors);
}

absl::StatusOr<ExitCode> Runs(const Session& session, const Arguments& arguments) {
  if (!arguments.run_id.empty()) {
    v1::GetRunRequest request;
    request.set_tree_id(arguments.tree_id);
    request.set_run_id(arguments.run_id);
    return session.Show(session.server().GetRun(request, session.call()), RenderRun);
  }
  v1::ListRunsRequest request;
  request.set_tree_id(arguments.tree_id);
  auto reply = ReadPages(session, request, &Controller::ListRuns,
                         [&](const auto& so_far) { return so_far.runs_size() >= arguments.limit; });
  while (reply.ok() && reply->runs_size() > arguments.limit) reply->mutable_runs()->RemoveLast();
  return session.Show(reply, RenderRuns);
}

absl::StatusOr<ExitCode> Holds(const Session& session, const Arguments& /*arguments*/) {
  return session.Show(session.server().ListHolds({}, session.call()), RenderHolds);
}

}  // namespace grove::cli
