// The commands that drive and stop trees.

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "client/cli/parse.h"
#include "client/cli/render.h"
#include "client/cli/session.h"
#include "client/cli/terminal.h"

namespace grove::cli {
namespace {

// TickRequest and SetBlackboardRequest write values alike.
template <typename Request>
absl::Status AddWrite(const Arguments& arguments, Request* request) {
  if (arguments.ttl) *request->mutable_ttl() = ToProto(*arguments.ttl);
  absl::Status status = ParseValues(arguments.values, request->mutable_values());
  if (!arguments.on_expiry.empty()) {
    status.Update(ParseValues(arguments.on_expiry, request->mutable_on_expiry()));
  }
  return status;
}

// HaltRequest and PauseRequest stop trees alike.
template <typename Request>
Request StopRequest(const Arguments& arguments) {
  Request request;
  request.set_tree_id(arguments.tree_id);
  request.set_selector(arguments.selector);
  request.set_reason(arguments.reason);
  if (arguments.wait) *request.mutable_wait() = ToProto(*arguments.wait);
  return request;
}

absl::StatusOr<ExitCode> ShowStop(const Session& session,
                                  const absl::StatusOr<v1::HaltResponse>& reply,
                                  const std::string& done) {
  return session.Show(reply, [&](const auto& halt) { return RenderHalt(halt, done); });
}

absl::StatusOr<ExitCode> TickMany(const Session& session, const Arguments& arguments) {
  if (!arguments.values.empty()) {
    return UsageError("a tick by selector takes no values; write them first with `grove set`");
  }
  v1::BatchTickRequest request;
  request.set_selector(arguments.selector);
  const auto reply = session.server().BatchTick(request, session.call());
  return FailIfNoneMatched(session.Show(reply, RenderBatchTick),
                           reply.ok() && reply->results().empty());
}

// Waits through any loss of the server, and says when that has happened.
absl::StatusOr<v1::RunRecord> AwaitEnd(const Session& session, const Arguments& arguments,
                                       const std::string& run_id) {
  constexpr Duration kSlice = std::chrono::seconds(10);
  constexpr std::chrono::years kForEver(10);
  const Time deadline = Clock::now() + arguments.timeout.value_or(kForEver);
  bool lost = false;
  while (true) {
    auto run = session.server().WaitForRun(arguments.tree_id, run_id,
                                           std::min(kSlice, deadline - Clock::now()));
    const bool unavailable = absl::IsUnavailable(run.status());
    if (!(unavailable || absl::IsDeadlineExceeded(run.status())) || Clock::now() >= deadline) {
      return run;
    }
    if (unavailable && !lost) std::cerr << "grove: " << Printable(LostServer(run.status())) << "\n";
    lost = unavailable;
  }
}

}  // namespace

absl::StatusOr<ExitCode> Unload(const Session& session, const Arguments& arguments) {
  v1::UnloadTreeRequest request;
  request.set_tree_id(arguments.tree_id);
  if (arguments.wait) *request.mutable_wait() = ToProto(*arguments.wait);
  return session.Show(session.server().UnloadTree(request, session.call()), RenderUnload);
}

absl::StatusOr<ExitCode> Tick(const Session& session, const Arguments& arguments) {
  if (!arguments.selector.empty()) return TickMany(session, arguments);
  v1::TickRequest request;
  request.set_tree_id(arguments.tree_id);
  request.set_run_id(arguments.run_id);
  request.set_exactly_once(arguments.exactly_once);
  if (absl::Status parsed = AddWrite(arguments, &request); !parsed.ok()) return parsed;
  return session.Show(session.server().Tick(request, session.call()), RenderTick);
}

absl::StatusOr<ExitCode> Halt(const Session& session, const Arguments& arguments) {
  auto request = StopRequest<v1::HaltRequest>(arguments);
  request.set_run_id(arguments.run_id);
  const auto reply = session.server().Halt(request, session.call());
  const std::string done =
      arguments.run_id.empty() ? "halted" : "run " + Printable(arguments.run_id) + " is not active";
  return ShowStop(session, reply, done);
}

absl::StatusOr<ExitCode> Set(const Session& session, const Arguments& arguments) {
  if (arguments.values.empty()) return UsageError("give at least one KEY=VALUE");
  v1::SetBlackboardRequest request;
  request.set_reason(arguments.reason);
  request.set_tree_id(arguments.tree_id);
  request.set_selector(arguments.selector);
  if (absl::Status parsed = AddWrite(arguments, &request); !parsed.ok()) return parsed;
  const auto reply = session.server().SetBlackboard(request, session.call());
  const auto code = session.Show(reply, [](const v1::SetBlackboardResponse& written) {
    return "written to " + CountTrees(written.tree_ids_size()) + "\n";
  });
  return FailIfNoneMatched(code, reply.ok() && reply->tree_ids().empty());
}

absl::StatusOr<ExitCode> Run(const Session& session, const Arguments& arguments) {
  v1::RunRequest request;
  request.set_tree_id(arguments.tree_id);
  request.set_run_id(arguments.run_id);
  if (arguments.period) *request.mutable_period() = ToProto(*arguments.period);
  request.set_fresh(arguments.fresh);
  request.set_priority(arguments.priority);
  if (arguments.queue) request.set_if_busy(v1::RunRequest::QUEUE);
  if (arguments.preempt) request.set_if_busy(v1::RunRequest::PREEMPT);
  absl::Status parsed = ParseValues(arguments.values, request.mutable_values());
  if (!arguments.inputs.empty())
    parsed.Update(ParseValues(arguments.inputs, request.mutable_inputs()));
  if (!parsed.ok()) return parsed;

  auto run = session.server().Run(request, session.call());
  if (arguments.wait_for_end && run.ok() && !HasEnded(*run)) {
    run = AwaitEnd(session, arguments, std::string(run->run_id()));
  }
  return session.Show(run, RenderRun);
}

absl::StatusOr<ExitCode> Pause(const Session& session, const Arguments& arguments) {
  auto request = StopRequest<v1::PauseRequest>(arguments);
  request.set_hold_id(arguments.hold_id);
  const auto reply = session.server().Pause(request, session.call());
  if (reply.ok() && reply->trees().empty()) {
    session.Print(*reply, "no loaded tree matches; the hold covers any that is loaded later\n");
    return kExitFailure;
  }
  return ShowStop(session, reply, "paused under hold " + Printable(arguments.hold_id));
}

absl::StatusOr<ExitCode> Resume(const Session& session, const Arguments& arguments) {
  v1::ResumeRequest request;
  request.set_reason(arguments.reason);
  request.set_hold_id(arguments.hold_id);
  request.set_tree_id(arguments.tree_id);
  request.set_selector(arguments.selector);
  return session.Show(session.server().Resume(request, session.call()), [&](const auto& reply) {
    return absl::StrCat("hold ", Printable(arguments.hold_id), " lifted from ",
                        CountTrees(reply.tree_ids_size()), "\n");
  });
}

absl::StatusOr<ExitCode> Resolve(const Session& session, const Arguments& arguments) {
  v1::ResolveRequest request;
  request.set_reason(arguments.reason);
  request.set_tree_id(arguments.tree_id);
  request.set_selector(arguments.selector);
  request.set_leaf(arguments.leaf);
  request.set_execution_id(arguments.execution_id);
  v1::ResolveRequest::Outcome outcome{};
  if (!v1::ResolveRequest::Outcome_Parse(absl::AsciiStrToUpper(arguments.outcome), &outcome) ||
      outcome == v1::ResolveRequest::OUTCOME_UNSPECIFIED) {
    return UsageError("OUTCOME must be retry, succeeded or failed");
  }
  request.set_outcome(outcome);
  if (!arguments.values.empty()) {
    const absl::Status parsed = ParseValues(arguments.values, request.mutable_outputs());
    if (!parsed.ok()) return parsed;
  }
  const auto reply = session.server().Resolve(request, session.call());
  const auto code = session.Show(reply, [&](const v1::ResolveResponse& resolved) {
    if (arguments.selector.empty()) {
      return absl::StrCat(Printable(resolved.execution_id()), ": ", arguments.outcome, "\n");
    }
    std::string lines;
    for (const auto& settled : resolved.settled()) {
      absl::StrAppend(&lines, Printable(settled.tree_id()), " ", Printable(settled.execution_id()),
                      ": ", arguments.outcome, "\n");
    }
    return lines.empty() ? "nothing awaits a decision\n" : lines;
  });
  return FailIfNoneMatched(code,
                           reply.ok() && !arguments.selector.empty() && reply->settled().empty());
}

absl::StatusOr<ExitCode> Capacity(const Session& session, const Arguments& arguments) {
  v1::SetResourceRequest request;
  request.set_resource(arguments.resource);
  request.set_capacity(arguments.capacity);
  return session.Show(session.server().SetResource(request, session.call()), RenderResource);
}

absl::StatusOr<ExitCode> Release(const Session& session, const Arguments& arguments) {
  v1::ReleaseRequest request;
  request.set_reason(arguments.reason);
  request.set_resource(arguments.resource);
  request.set_tree_id(arguments.tree_id);
  return session.Show(session.server().Release(request, session.call()), RenderResource);
}

}  // namespace grove::cli
