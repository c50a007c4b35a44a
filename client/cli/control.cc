// The commands that change something.

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "client/cli/offline/commands.h"
#include "client/cli/parse.h"
#include "client/cli/render.h"
#include "client/cli/session.h"
#include "client/cli/terminal.h"
#include "grove/engine/utf8.h"

namespace grove::cli {
namespace {

void PrintDiagnostics(const google::protobuf::RepeatedPtrField<v1::Diagnostic>& diagnostics) {
  using Severity = engine::Diagnostic::Severity;
  for (const v1::Diagnostic& found : diagnostics) {
    const Severity severity =
        found.severity() == v1::Diagnostic::ERROR ? Severity::kError : Severity::kWarning;
    const engine::Diagnostic diagnostic{severity, found.file(), found.line(), found.node(),
                                        found.message()};
    std::cerr << diagnostic.ToString() << "\n";
  }
}

// LoadTreeRequest and ValidateTreeRequest name a source alike.
template <typename Request>
Request RequestFor(const engine::Source& source, bool strict) {
  Request request;
  request.set_xml(source.xml);
  request.set_file_name(source.name);
  request.set_main_tree(source.main_tree);
  request.mutable_files()->insert(source.files.begin(), source.files.end());
  request.set_strict(strict);
  return request;
}

bool AllUtf8(const engine::Source& source) {
  return utf8::IsValid(source.xml) && std::ranges::all_of(source.files, [](const auto& file) {
           return utf8::IsValid(file.first) && utf8::IsValid(file.second);
         });
}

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

// A selector that matches nothing is most likely mistyped, and must not pass for a success.
absl::StatusOr<ExitCode> FailIfNoneMatched(absl::StatusOr<ExitCode> code, bool none) {
  if (code.ok() && none) return kExitFailure;
  return code;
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

absl::StatusOr<ExitCode> Load(const Session& session, const Arguments& arguments) {
  const auto source = ReadSource(arguments.files, arguments.main_tree);
  if (!source.ok()) return UsageError(std::string(source.status().message()));
  if (!AllUtf8(*source)) {
    // A request cannot carry such text, and the compiler says where it is.
    RunCheck(arguments.files, arguments.main_tree, arguments.strict, arguments.json);
    return kExitFailure;
  }
  const auto labels = ParsePairs(arguments.labels);
  if (!labels.ok()) return labels.status();

  auto request = RequestFor<v1::LoadTreeRequest>(*source, arguments.strict);
  request.set_tree_id(arguments.tree_id);
  request.set_replace(arguments.replace);
  request.mutable_labels()->insert(labels->begin(), labels->end());
  if (arguments.tick_timeout) *request.mutable_tick_timeout() = ToProto(*arguments.tick_timeout);
  if (arguments.answer_timeout) {
    *request.mutable_answer_timeout() = ToProto(*arguments.answer_timeout);
  }
  if (!arguments.values.empty()) {
    const absl::Status parsed = ParseValues(arguments.values, request.mutable_values());
    if (!parsed.ok()) return parsed;
  }

  const auto reply = session.server().LoadTree(request, session.call());
  if (absl::IsInvalidArgument(reply.status())) {
    // An error's message has room for only the first few problems.
    const auto validation = session.server().ValidateTree(
        RequestFor<v1::ValidateTreeRequest>(*source, arguments.strict), session.call());
    if (validation.ok() && !validation->valid()) {
      PrintDiagnostics(validation->diagnostics());
      session.Print(*validation, "");
      return kExitFailure;
    }
  }
  return session.Show(reply, [](const v1::LoadTreeResponse& loaded) {
    PrintDiagnostics(loaded.warnings());
    return Printable(loaded.tree_id()) + ": loaded\n";
  });
}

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
  const absl::Status parsed = ParseValues(arguments.values, request.mutable_values());
  if (!parsed.ok()) return parsed;

  auto run = session.server().Run(request, session.call());
  if (arguments.wait_for_end && run.ok() && run->state() == v1::RunRecord::ACTIVE) {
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
  request.set_tree_id(arguments.tree_id);
  request.set_execution_id(arguments.execution_id);
  v1::ResolveRequest::Outcome outcome{};
  v1::ResolveRequest::Outcome_Parse(absl::AsciiStrToUpper(arguments.outcome), &outcome);
  request.set_outcome(outcome);
  if (!arguments.values.empty()) {
    const absl::Status parsed = ParseValues(arguments.values, request.mutable_outputs());
    if (!parsed.ok()) return parsed;
  }
  return session.Show(session.server().Resolve(request, session.call()), [&](const auto& reply) {
    return absl::StrCat(Printable(reply.execution_id()), ": ", arguments.outcome, "\n");
  });
}

}  // namespace grove::cli
