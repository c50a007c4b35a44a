// Runs, resources and revisions as text.

#include <map>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/time/clock.h"
#include "client/cli/render.h"
#include "client/cli/session.h"
#include "client/cli/wording.h"

namespace grove::cli {
namespace {

Cell RunStateCell(v1::RunRecord::State state) {
  const bool failed = state == v1::RunRecord::FAILED || state == v1::RunRecord::FAULTED;
  const Style style = state == v1::RunRecord::SUCCEEDED ? Style::kGreen : Style::kPlain;
  return {v1::RunRecord::State_Name(state), failed ? Style::kRed : style};
}

// What first went wrong.
std::string Cause(const v1::RunRecord& run) {
  if (!run.causes().empty()) return Describe(run.causes(0));
  return run.has_failure() ? Describe(run.failure()) : run.reason();
}

std::string ValueLines(const char* title, const google::protobuf::Struct& values) {
  std::map<std::string, std::string> sorted;
  for (const auto& [key, value] : values.fields()) sorted[key] = ToJson(value);
  std::string lines;
  for (const auto& [key, json] : sorted) {
    absl::StrAppend(&lines, "  ", title, " ", Printable(key), "=", Printable(json), "\n");
  }
  return lines;
}

std::string Claims(const google::protobuf::RepeatedPtrField<v1::Resource::Claim>& claims) {
  return absl::StrJoin(claims, ", ", [](std::string* out, const v1::Resource::Claim& claim) {
    absl::StrAppend(out, claim.tree_id(), " (", claim.kept() ? "kept, " : "", Since(claim.since()),
                    ")");
  });
}

// What is told of a revision and of a leaf alike.
template <typename Outcome>
Row OutcomeRow(Row row, const Outcome& outcome) {
  const auto& took = outcome.durations();
  row.push_back({absl::StrCat(outcome.succeeded())});
  row.push_back(
      {absl::StrCat(outcome.failed()), outcome.failed() > 0 ? Style::kRed : Style::kPlain});
  row.push_back({absl::StrCat(outcome.halted())});
  row.push_back({took.has_p50() ? Span(took.p50()) : ""});
  row.push_back({took.has_p95() ? Span(took.p95()) : ""});
  return row;
}

std::string FileLines(const std::string& name, const std::string& xml) {
  // A tab or a line's end is how XML is laid out, and is nothing to escape.
  const std::string text =
      PrintableLines(absl::StrReplaceAll(xml, {{"\r\n", "\n"}, {"\t", "    "}}));
  return absl::StrCat(Styled("==> " + name + " <==", Style::kBold), "\n", text,
                      text.ends_with('\n') ? "" : "\n");
}

}  // namespace

std::string RenderRun(const v1::RunRecord& run) {
  const std::string cause = Cause(run);
  std::string lines =
      absl::StrCat("run ", Printable(run.run_id()), " ", Paint(RunStateCell(run.state())),
                   cause.empty() ? "" : ": " + Printable(cause), "\n");
  if (!run.ended_by().empty()) absl::StrAppend(&lines, "  by ", Printable(run.ended_by()), "\n");
  for (int i = 1; i < run.causes_size(); ++i) {
    absl::StrAppend(&lines, "  then ", Printable(Describe(run.causes(i))), "\n");
  }
  absl::StrAppend(&lines, ValueLines("input", run.inputs()), ValueLines("output", run.outputs()));
  for (const std::string& key : run.omitted_keys()) {
    absl::StrAppend(&lines, "  ", Printable(key), " was too large to keep\n");
  }
  return lines;
}

std::string RenderRuns(const v1::ListRunsResponse& reply, bool of_many_trees) {
  std::vector<std::string> heading = {"RUN", "STATE", "STARTED", "TOOK", "REVISION", "CAUSE"};
  if (of_many_trees) heading.insert(heading.begin(), "TREE");
  std::vector<Row> rows;
  for (const v1::RunRecord& run : reply.runs()) {
    const absl::Time start = ToTime(run.start_time());
    const absl::Time end = run.has_end_time() ? ToTime(run.end_time()) : absl::Now();
    const bool began = run.has_start_time();
    rows.push_back(
        {{run.run_id()},
         RunStateCell(run.state()),
         {began ? absl::FormatTime("%Y-%m-%d %H:%M:%S", start, absl::LocalTimeZone()) : ""},
         {began ? Span(end - start) : ""},
         {run.revision(), Style::kDim},
         {Cause(run)}});
    if (of_many_trees) rows.back().insert(rows.back().begin(), Cell{run.tree_id()});
  }
  return Table(heading, std::move(rows), "no runs");
}

std::string RenderOutcomes(const v1::GetOutcomesResponse& reply) {
  std::vector<Row> rows;
  for (const auto& runs : reply.revisions()) {
    rows.push_back(OutcomeRow({{"(runs)"}, {runs.revision(), Style::kDim}}, runs));
  }
  for (const auto& leaf : reply.leaves()) {
    rows.push_back(OutcomeRow({{leaf.leaf()}, {leaf.revision(), Style::kDim}}, leaf));
  }
  return Table({"LEAF", "REVISION", "SUCCEEDED", "FAILED", "HALTED", "P50", "P95"}, std::move(rows),
               "no outcomes") +
         (reply.partial() ? "there was too much history: only the newest is counted\n" : "");
}

std::string RenderResource(const v1::Resource& resource) {
  v1::ListResourcesResponse one;
  *one.add_resources() = resource;
  return RenderResources(one);
}

std::string RenderResources(const v1::ListResourcesResponse& reply) {
  std::vector<Row> rows;
  for (const v1::Resource& resource : reply.resources()) {
    rows.push_back({{resource.name()},
                    {absl::StrCat(resource.capacity())},
                    {Claims(resource.holders())},
                    {Claims(resource.waiters()), Style::kYellow}});
  }
  return Table({"RESOURCE", "CAPACITY", "HOLDERS", "WAITING"}, std::move(rows), "no resources");
}

std::string RenderRevision(const v1::Revision& revision) {
  std::string lines = FileLines(revision.file_name(), revision.xml());
  const std::map<std::string, std::string> files(revision.files().begin(), revision.files().end());
  for (const auto& [name, xml] : files) lines += FileLines(name, xml);
  return lines;
}

std::string RenderRevisions(const v1::ListRevisionsResponse& reply) {
  std::vector<Row> rows;
  for (const v1::Revision& revision : reply.revisions()) {
    rows.push_back({{revision.revision()},
                    {absl::StrCat(revision.tree_count())},
                    {revision.file_name()},
                    {revision.main_tree()}});
  }
  return Table({"REVISION", "TREES", "FILE", "MAIN TREE"}, std::move(rows), "no revisions");
}

}  // namespace grove::cli
