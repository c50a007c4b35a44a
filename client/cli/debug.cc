// Breakpoints, `grove step` and `grove continue`.

#include "client/cli/render.h"
#include "client/cli/session.h"
#include "client/cli/terminal.h"

namespace grove::cli {
namespace {

v1::BreakpointRequest BreakpointOf(const Arguments& arguments) {
  v1::BreakpointRequest request;
  request.set_tree_id(arguments.tree_id);
  request.set_node(arguments.node);
  if (arguments.node_id) request.set_node_id(*arguments.node_id);
  request.set_revision(arguments.revision);
  return request;
}

std::string RenderDebugging(const v1::Debugging& debugging) {
  const std::string lines = RenderBreakpoints(debugging);
  return lines.empty() ? "no breakpoints\n" : lines;
}

// Continue has been answered, so any stop that is seen from here on is a new one.
absl::StatusOr<ExitCode> AwaitStop(const Session& session, const Arguments& arguments) {
  v1::WatchRequest request;
  request.set_tree_id(arguments.tree_id);
  std::optional<v1::Tree> tree;
  std::string told;
  const auto is_under_way = [&](const v1::WatchResponse& response) {
    if (response.snapshot() || !response.removed_tree_ids().empty()) tree.reset();
    if (response.trees().empty()) {
      return tree.has_value() || (response.snapshot() && !response.snapshot_complete());
    }
    tree = *response.trees().rbegin();
    if (tree->state() == v1::Tree::READY || tree->debugging().state() == v1::Debugging::STOPPED) {
      return false;
    }
    // It could otherwise wait for ever, and not say why.
    const v1::WaitingFor* wait = MostUrgent(tree->waiting_for());
    if (tree->state() == v1::Tree::HELD && wait != nullptr && wait->message() != told) {
      told = wait->message();
      std::cerr << "grove: waiting: " << Printable(told) << "\n";
    }
    return true;
  };
  const absl::Status ended = session.server().Follow(request, is_under_way, {}, session.call());
  if (!ended.ok()) return ended;
  if (!tree) return absl::NotFoundError("the tree has been unloaded");
  // The robot is still only once nothing else is waited for, so every reason is shown.
  session.Print(*tree, RenderStop(*tree));
  return kExitOk;
}

absl::StatusOr<ExitCode> GoOn(const Session& session, const Arguments& arguments, bool step) {
  v1::ContinueRequest request;
  request.set_tree_id(arguments.tree_id);
  request.set_step(step);
  request.set_stop_number(arguments.stop_number);
  const auto reply = session.server().Continue(request, session.call());
  if (reply.ok() && (step || arguments.wait_for_end)) return AwaitStop(session, arguments);
  return session.Show(reply, [](const v1::Debugging& debugging) {
    return Printable(debugging.tree_id()) + ": continued\n";
  });
}

}  // namespace

absl::StatusOr<ExitCode> Break(const Session& session, const Arguments& arguments) {
  if (arguments.node.empty() && !arguments.node_id) return UsageError("give a NODE or --id");
  return session.Show(session.server().SetBreakpoint(BreakpointOf(arguments), session.call()),
                      RenderDebugging);
}

absl::StatusOr<ExitCode> Unbreak(const Session& session, const Arguments& arguments) {
  return session.Show(session.server().ClearBreakpoint(BreakpointOf(arguments), session.call()),
                      RenderDebugging);
}

absl::StatusOr<ExitCode> Breakpoints(const Session& session, const Arguments& arguments) {
  v1::ListBreakpointsRequest request;
  request.set_tree_id(arguments.tree_id);
  request.set_selector(arguments.selector);
  return session.Show(session.ReadPages(request, &Controller::ListBreakpoints),
                      RenderBreakpointList);
}

absl::StatusOr<ExitCode> Step(const Session& session, const Arguments& arguments) {
  return GoOn(session, arguments, /*step=*/true);
}

absl::StatusOr<ExitCode> Continue(const Session& session, const Arguments& arguments) {
  return GoOn(session, arguments, /*step=*/false);
}

}  // namespace grove::cli
