#include "client/cli/session.h"

#include <algorithm>

#include "absl/strings/cord.h"
#include "client/cli/terminal.h"
#include "grove/wire/json.h"

namespace grove::cli {
namespace {

constexpr char kUsagePayload[] = "grove.cli.usage";

ExitCode ReportError(const absl::Status& error, const Arguments& arguments) {
  const std::string code = absl::StatusCodeToString(error.code());
  const std::string message(error.message());
  const bool usage = error.GetPayload(kUsagePayload).has_value();
  std::cerr << "grove: " << (usage ? "" : code + ": ") << PrintableLines(message) << "\n";
  if (arguments.json) {
    const Values details = {{"code", code}, {"message", PrintableLines(message)}};
    std::cout << ToJson(Values{{"error", details}}.proto()) << "\n";
  }
  if (usage) return kExitUsage;
  return absl::IsUnavailable(error) || absl::IsDeadlineExceeded(error) ? kExitUnreachable
                                                                       : kExitRefused;
}

}  // namespace

absl::Status UsageError(const std::string& message) {
  absl::Status error = absl::InvalidArgumentError(message);
  error.SetPayload(kUsagePayload, absl::Cord());
  return error;
}

std::string LostServer(const absl::Status& error) {
  return "lost the server, and trying again: " + std::string(error.message());
}

absl::StatusOr<ExitCode> FailIfNoneMatched(absl::StatusOr<ExitCode> code, bool none) {
  if (code.ok() && none) return kExitFailure;
  return code;
}

std::string ToJson(const google::protobuf::Message& message) {
  auto options = wire::JsonWithDefaults();
  options.preserve_proto_field_names = true;
  std::string json;
  return google::protobuf::util::MessageToJsonString(message, &json, options).ok() ? json : "null";
}

absl::StatusOr<v1::ListRunsResponse> Session::ReadRuns(v1::ListRunsRequest request,
                                                       int limit) const {
  v1::ListRunsResponse all;
  do {
    request.set_page_size(std::min(limit - all.runs_size(), kLargestPage));
    auto page = server_.ListRuns(request, call_);
    if (!page.ok()) return page;
    all.mutable_runs()->MergeFrom(page->runs());
    request.set_page_token(page->next_page_token());
  } while (!request.page_token().empty() && all.runs_size() < limit);
  return all;
}

absl::StatusOr<v1::Tree> Session::GetWholeTree(const std::string& tree_id) const {
  v1::GetTreeRequest request;
  request.set_tree_id(tree_id);
  absl::StatusOr<v1::Tree> tree = server_.GetTree(request, call_);
  while (tree.ok() && static_cast<uint32_t>(tree->nodes_size()) < tree->node_count()) {
    request.set_first_node(tree->nodes_size());
    absl::StatusOr<v1::Tree> rest = server_.GetTree(request, call_);
    if (!rest.ok()) return rest;
    if (rest->node_count() != tree->node_count() || rest->nodes().empty()) {
      return absl::AbortedError("the tree was replaced while it was being read; try again");
    }
    tree->mutable_nodes()->MergeFrom(rest->nodes());
  }
  return tree;
}

ExitCode Session::ExitCodeOf(const v1::HaltResponse& reply) {
  if (!reply.confirmed()) return kExitUnconfirmed;
  return reply.matched_nothing() ? kExitFailure : kExitOk;
}

ExitCode Session::ExitCodeOf(const v1::TickResponse& reply) {
  return reply.status() == v1::FAILURE ? kExitFailure : kExitOk;
}

ExitCode Session::ExitCodeOf(const v1::BatchTickResponse& reply) {
  ExitCode code = kExitOk;
  for (const auto& result : reply.results()) {
    if (result.has_error()) return kExitRefused;
    if (result.status() == v1::FAILURE) code = kExitFailure;
  }
  return code;
}

ExitCode Session::ExitCodeOf(const v1::RunRecord& reply) {
  const bool well = !HasEnded(reply) || reply.state() == v1::RunRecord::SUCCEEDED ||
                    reply.state() == v1::RunRecord::SKIPPED;
  return well ? kExitOk : kExitFailure;
}

ExitCode RunCommand(Command* command, const Arguments& arguments) {
  absl::StatusOr<Controller> server = Controller::Connect(arguments.connection);
  if (!server.ok()) {
    return ReportError(UsageError(std::string(server.status().message())), arguments);
  }
  const absl::StatusOr<ExitCode> code = command(Session(*std::move(server), arguments), arguments);
  return code.ok() ? *code : ReportError(code.status(), arguments);
}

}  // namespace grove::cli
