// The commands that give trees their sources and labels.

#include "client/cli/load.h"

#include <algorithm>
#include <set>

#include "absl/strings/str_cat.h"
#include "client/cli/offline/commands.h"
#include "client/cli/parse.h"
#include "client/cli/render.h"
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

bool AllUtf8(const engine::Source& source) {
  return utf8::IsValid(source.xml) && std::ranges::all_of(source.files, [](const auto& file) {
           return utf8::IsValid(file.first) && utf8::IsValid(file.second);
         });
}

template <typename Message>
engine::Source SourceOf(const Message& message) {
  engine::Source source;
  source.xml = message.xml();
  source.name = message.file_name();
  source.main_tree = message.main_tree();
  source.files.insert(message.files().begin(), message.files().end());
  return source;
}

absl::Status AddLoadOptions(const Arguments& arguments, v1::LoadTreeRequest& request) {
  const auto labels = ParsePairs(arguments.labels);
  if (!labels.ok()) return labels.status();
  request.set_tree_id(arguments.tree_id);
  request.set_selector(arguments.selector);
  request.set_revision(arguments.revision);
  request.set_replace(arguments.replace || arguments.when_idle);
  request.set_when_idle(arguments.when_idle);
  request.mutable_labels()->insert(labels->begin(), labels->end());
  if (arguments.freeze_timers) request.set_freeze_timers_when_held(*arguments.freeze_timers);
  if (arguments.tick_timeout) *request.mutable_tick_timeout() = ToProto(*arguments.tick_timeout);
  if (arguments.answer_timeout) {
    *request.mutable_answer_timeout() = ToProto(*arguments.answer_timeout);
  }
  if (arguments.values.empty()) return absl::OkStatus();
  return ParseValues(arguments.values, request.mutable_values());
}

std::string LoadLines(const v1::LoadTreeResponse& reply) {
  PrintDiagnostics(reply.warnings());
  const std::set<std::string> pending(reply.pending_tree_ids().begin(),
                                      reply.pending_tree_ids().end());
  std::set<std::string> trees(reply.tree_ids().begin(), reply.tree_ids().end());
  if (!reply.tree_id().empty()) trees.insert(reply.tree_id());
  std::string lines;
  for (const std::string& id : trees) {
    absl::StrAppend(&lines, Printable(id),
                    pending.contains(id) ? ": loads when its run has ended\n" : ": loaded\n");
  }
  return lines.empty() ? "no loaded tree matches\n" : lines;
}

}  // namespace

absl::StatusOr<bool> ReadSourceInto(const Arguments& arguments, v1::LoadTreeRequest& request) {
  const auto source = ReadSource(arguments.files, arguments.main_tree);
  if (!source.ok()) return UsageError(std::string(source.status().message()));
  if (!AllUtf8(*source)) {
    // A request cannot carry such text, and the compiler says where it is.
    RunCheck(arguments.files, arguments.main_tree, arguments.strict, arguments.json);
    return false;
  }
  request.set_xml(source->xml);
  request.set_file_name(source->name);
  request.set_main_tree(source->main_tree);
  request.mutable_files()->insert(source->files.begin(), source->files.end());
  request.set_strict(arguments.strict);
  return true;
}

absl::StatusOr<bool> Validate(const Session& session, const v1::LoadTreeRequest& request) {
  v1::ValidateTreeRequest sources;
  sources.set_xml(request.xml());
  sources.set_file_name(request.file_name());
  sources.set_main_tree(request.main_tree());
  *sources.mutable_files() = request.files();
  sources.set_strict(request.strict());
  const auto reply = session.server().ValidateTree(sources, session.call());
  if (!reply.ok()) return reply.status();
  if (!reply->valid()) {
    PrintDiagnostics(reply->diagnostics());
    session.Print(*reply, "");
  }
  return reply->valid();
}

absl::StatusOr<std::string> FindRevision(const Session& session,
                                         const v1::LoadTreeRequest& request) {
  const engine::Source wanted = SourceOf(request);
  // A revision names the tree that runs, even where the XML chose it.
  const auto program = engine::Compile(wanted).program;
  const std::string main_tree = program ? std::string(program->main_tree()) : wanted.main_tree;
  const auto all = session.ReadPages(v1::ListRevisionsRequest(), &Controller::ListRevisions);
  if (!all.ok()) return all.status();
  for (const v1::Revision& listed : all->revisions()) {
    if (listed.main_tree() != main_tree || listed.file_name() != wanted.name) continue;
    v1::GetRevisionRequest get;
    get.set_revision(listed.revision());
    const auto whole = session.server().GetRevision(get, session.call());
    if (absl::IsNotFound(whole.status())) continue;
    if (!whole.ok()) return whole.status();
    const engine::Source known = SourceOf(*whole);
    if (known.xml == wanted.xml && known.files == wanted.files) return listed.revision();
  }
  return "";
}

absl::StatusOr<ExitCode> Load(const Session& session, const Arguments& arguments) {
  if (arguments.files.empty() == arguments.revision.empty()) {
    return UsageError("give either FILE or --revision");
  }
  if (!arguments.selector.empty() && !arguments.replace && !arguments.when_idle) {
    return UsageError("with --selector, give --when-idle, or --replace to halt the trees");
  }
  v1::LoadTreeRequest request;
  if (!arguments.files.empty()) {
    const absl::StatusOr<bool> read = ReadSourceInto(arguments, request);
    if (!read.ok()) return read.status();
    if (!*read) return kExitFailure;
  }
  if (absl::Status added = AddLoadOptions(arguments, request); !added.ok()) return added;

  const auto reply = session.server().LoadTree(request, session.call());
  // An error's message has room for only the first few problems.
  if (absl::IsInvalidArgument(reply.status()) && !arguments.files.empty() &&
      !Validate(session, request).value_or(true)) {
    return kExitFailure;
  }
  return FailIfNoneMatched(session.Show(reply, LoadLines),
                           reply.ok() && reply->tree_id().empty() && reply->tree_ids().empty());
}

absl::StatusOr<ExitCode> Label(const Session& session, const Arguments& arguments) {
  if (arguments.values.empty() && arguments.keys.empty()) {
    return UsageError("give at least one KEY=VALUE or --remove KEY");
  }
  const auto labels = ParsePairs(arguments.values);
  if (!labels.ok()) return labels.status();
  v1::SetLabelsRequest request;
  request.set_tree_id(arguments.tree_id);
  request.set_selector(arguments.selector);
  request.mutable_labels()->insert(labels->begin(), labels->end());
  request.mutable_remove()->Assign(arguments.keys.begin(), arguments.keys.end());
  const auto reply = session.server().SetLabels(request, session.call());
  const auto code = session.Show(reply, [](const v1::SetLabelsResponse& labelled) {
    return "labelled " + CountTrees(labelled.tree_ids_size()) + "\n";
  });
  return FailIfNoneMatched(code, reply.ok() && reply->tree_ids().empty());
}

}  // namespace grove::cli
