#include "client/cli/render.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "client/cli/session.h"
#include "client/cli/terminal.h"
#include "client/cli/wording.h"

namespace grove::cli {
namespace {

using google::protobuf::RepeatedPtrField;

Cell StateCell(const v1::Tree& tree) {
  const bool offline = std::ranges::any_of(tree.waiting_for(), &v1::WaitingFor::offline);
  return {absl::StrCat(v1::Tree::State_Name(tree.state()), tree.unloaded() ? " (unloaded)" : "",
                       offline ? " (offline)" : ""),
          tree.state() == v1::Tree::HELD ? Style::kYellow : Style::kPlain};
}

std::string WaitText(const v1::WaitingFor& wait) {
  return (wait.clean_up() ? "clean-up: " : "") + wait.message();
}

std::string WaitLines(const RepeatedPtrField<v1::WaitingFor>& waits) {
  std::vector<v1::WaitingFor> ranked(waits.begin(), waits.end());
  std::ranges::stable_sort(ranked, std::greater(), &v1::WaitingFor::urgency);
  std::string lines;
  for (const v1::WaitingFor& wait : ranked) {
    absl::StrAppend(&lines, Styled(wait.overdue() ? "overdue" : "waiting", Style::kYellow),
                    wait.has_since() ? " " + Since(wait.since()) : "", ": ",
                    Printable(WaitText(wait)), "\n");
  }
  return lines;
}

std::string FirstWait(const RepeatedPtrField<v1::WaitingFor>& waits) {
  if (waits.empty()) return "";
  return WaitText(*MostUrgent(waits)) +
         (waits.size() > 1 ? absl::StrCat(" (+", waits.size() - 1, ")") : "");
}

std::string ActionNames(const v1::Tree& tree) {
  return absl::StrJoin(tree.running(), ",", [](std::string* out, const v1::Execution& execution) {
    out->append(execution.leaf());
  });
}

// What TickResponse and Tree both tell.
template <typename Reply>
std::string Situation(const Reply& reply) {
  std::string lines;
  if (reply.has_fault()) {
    lines =
        absl::StrCat(Styled("fault", Style::kRed), ": ", Printable(Describe(reply.fault())), "\n");
  }
  for (const v1::Execution& execution : reply.running()) {
    std::string line =
        absl::StrCat(Words(v1::Execution::State_Name(execution.state())), ": ", execution.leaf());
    if (!execution.executor().empty()) {
      absl::StrAppend(&line, " on ", execution.executor(), " (", execution.execution_id(), ")");
    }
    if (!execution.progress().fields().empty()) line += " " + ToJson(execution.progress());
    lines += Printable(line) + "\n";
  }
  return lines + WaitLines(reply.waiting_for());
}

std::string Headline(const v1::Tree& tree) {
  return absl::StrCat(Styled(tree.tree_id(), Style::kBold), "  ", Paint(StateCell(tree)), "  ",
                      Paint(StatusCell(tree.status())),
                      tree.run_id().empty() ? "" : "  run " + Printable(tree.run_id()));
}

std::string RevisionText(const v1::Tree& tree) {
  return tree.revision() +
         (tree.pending_revision().empty() ? "" : ", then " + tree.pending_revision());
}

std::string OrderLines(const v1::Tree& tree) {
  std::string lines;
  const auto add = [&lines](const char* title, const std::string& text) {
    if (!text.empty()) absl::StrAppend(&lines, title, ": ", Printable(text), "\n");
  };
  add("queued", absl::StrJoin(tree.queued_run_ids(), ", "));
  add("resources", absl::StrJoin(tree.resources(), ", "));
  add("revision", RevisionText(tree));
  return lines;
}

std::string StopLines(const v1::HaltResponse::Result& result, const std::string& done) {
  std::string line = absl::StrCat(Printable(result.tree_id()), ": ", done);
  if (!result.confirmed()) {
    line += ", but " + Styled("NOT CONFIRMED", Style::kRed) + ": the robot may still be moving";
  }
  if (result.left_alone()) {
    line += "; the tree was " + Styled("LEFT ALONE", Style::kYellow) +
            ", and another run may be moving its robot";
  }
  return absl::StrCat(line, "\n", WaitLines(result.unconfirmed()));
}

}  // namespace

const v1::WaitingFor* MostUrgent(const RepeatedPtrField<v1::WaitingFor>& waits) {
  return waits.empty() ? nullptr : &*std::ranges::max_element(waits, {}, &v1::WaitingFor::urgency);
}

std::string RenderTree(const v1::Tree& tree, size_t max_lines, bool with_ids) {
  constexpr int kEventsShown = 8;
  std::string text = Headline(tree);
  if (tree.has_last_tick_time()) text += "  ticked " + Since(tree.last_tick_time()) + " ago";
  if (!tree.labels().empty()) text += "  " + Styled(Pairs(tree.labels(), ","), Style::kDim);
  absl::StrAppend(&text, "\n", Situation(tree), OrderLines(tree),
                  RenderBreakpoints(tree.debugging()), "\n");
  const auto lines = [&] { return static_cast<size_t>(std::ranges::count(text, '\n')); };
  text += RenderDiagram(tree, lines() + tree.nodes_size() > max_lines, with_ids);

  const size_t room = max_lines - std::min(max_lines, lines() + 1);
  const int shown =
      static_cast<int>(std::min<size_t>(room, std::min(tree.events_size(), kEventsShown)));
  if (shown > 0) text += "\n";
  for (int i = tree.events_size() - shown; i < tree.events_size(); ++i) {
    text += RenderEvent(tree.events(i));
  }
  return text;
}

std::string RenderStop(const v1::Tree& tree) {
  v1::Debugging stop = tree.debugging();
  stop.clear_breakpoints();
  return absl::StrCat(Headline(tree), "\n", Situation(tree), RenderBreakpoints(stop));
}

std::string RenderFleet(const std::vector<const v1::Tree*>& trees) {
  std::vector<Row> rows;
  rows.reserve(trees.size());
  for (const v1::Tree* tree : trees) {
    rows.push_back(
        {{tree->tree_id()},
         StateCell(*tree),
         StatusCell(tree->status()),
         {tree->run_id()},
         {ActionNames(*tree)},
         {Pairs(tree->labels(), ","), Style::kDim},
         {RevisionText(*tree), Style::kDim},
         {tree->queued_run_ids().empty() ? "" : absl::StrCat(tree->queued_run_ids_size())},
         {absl::StrJoin(tree->resources(), ",")},
         {FirstWait(tree->waiting_for()), Style::kYellow}});
  }
  return Table({"TREE", "STATE", "STATUS", "RUN", "ACTIONS", "LABELS", "REVISION", "QUEUED",
                "RESOURCES", "WAITING FOR"},
               std::move(rows), "no trees");
}

std::string RenderSummary(const v1::Tree& tree) {
  std::string line = Headline(tree);
  if (!tree.running().empty()) line += "  " + Printable(ActionNames(tree));
  if (!tree.waiting_for().empty()) line += "  waiting: " + Printable(FirstWait(tree.waiting_for()));
  return line + "\n";
}

std::string RenderEvent(const v1::Event& event) {
  std::string line = absl::StrCat(event.tree_id(), " ", Words(v1::Event::Kind_Name(event.kind())));
  const bool about_run = event.kind() == v1::Event::RUN_QUEUED ||
                         event.kind() == v1::Event::RUN_STARTED ||
                         event.kind() == v1::Event::RUN_ENDED;
  if (about_run) line += " " + event.run_id();
  if (!event.resource().empty()) line += " " + event.resource();
  if (!event.node().empty()) line += " " + event.node();
  if (event.status() != v1::NODE_STATUS_UNSPECIFIED)
    line += " " + v1::NodeStatus_Name(event.status());
  if (!event.message().empty()) line += ": " + event.message();
  if (event.code() != 0) absl::StrAppend(&line, " (code ", event.code(), ")");
  if (!event.step().empty()) line += " " + event.step();
  if (event.count() > 1) absl::StrAppend(&line, " (", event.count(), " times)");
  const std::string time =
      absl::FormatTime("%H:%M:%E3S", ToTime(event.time()), absl::LocalTimeZone());
  return absl::StrCat(Styled(time, Style::kDim), " ", Printable(line), "\n");
}

std::string RenderDatedEvent(const v1::Event& event) {
  const std::string day = absl::FormatTime("%Y-%m-%d", ToTime(event.time()), absl::LocalTimeZone());
  return absl::StrCat(Styled(day, Style::kDim), " ", RenderEvent(event));
}

std::string RenderTick(const v1::TickResponse& reply) {
  return absl::StrCat(Paint(StatusCell(reply.status())), "\n", Situation(reply));
}

std::string RenderBatchTick(const v1::BatchTickResponse& reply) {
  std::vector<Row> rows;
  for (const auto& result : reply.results()) {
    if (result.has_error()) {
      rows.push_back({{result.tree_id()}, {"ERROR", Style::kRed}, {result.error().message()}});
      continue;
    }
    rows.push_back(
        {{result.tree_id()},
         StatusCell(result.status()),
         {result.has_fault() ? Describe(result.fault()) : FirstWait(result.waiting_for())}});
  }
  return Table({"TREE", "STATUS", "DETAIL"}, std::move(rows), "no tree matches");
}

std::string RenderHalt(const v1::HaltResponse& reply, const std::string& done) {
  if (reply.trees().empty()) return "no loaded tree matches\n";
  std::string lines;
  for (const auto& result : reply.trees()) {
    lines += StopLines(result, result.not_loaded() ? done + " (not loaded)" : done);
  }
  return lines;
}

std::string RenderUnload(const v1::HaltResponse& reply) {
  std::string lines;
  for (const auto& result : reply.trees()) lines += StopLines(result, "unloaded");
  return lines;
}

std::string RenderBlackboard(const v1::GetBlackboardResponse& reply) {
  std::vector<Row> rows;
  for (const v1::BlackboardEntry& entry : reply.entries()) {
    const auto root = reply.values().fields().find(entry.key());
    const bool in_root = !entry.has_value() && root != reply.values().fields().end();
    const std::string scope =
        entry.has_subtree_node_id() ? absl::StrCat(" (subtree ", entry.subtree_node_id(), ")") : "";
    rows.push_back({{entry.key() + scope},
                    entry.too_large() ? Cell{"(too large; ask for this key alone)", Style::kYellow}
                                      : Cell{ToJson(in_root ? root->second : entry.value())},
                    {Span(entry.age())},
                    entry.fallback() ? Cell{"expired: fallback value", Style::kYellow}
                    : entry.expired()
                        ? Cell{"expired", Style::kYellow}
                        : Cell{entry.has_expires_in() ? Span(entry.expires_in()) : "never"},
                    {entry.writer()}});
  }
  return Table({"KEY", "VALUE", "AGE", "EXPIRES", "WRITER"}, std::move(rows), "no values");
}

std::string RenderExecutors(const v1::ListExecutorsResponse& reply) {
  std::vector<Row> rows;
  for (const v1::Executor& executor : reply.executors()) {
    std::vector<std::string> serves(executor.tree_ids().begin(), executor.tree_ids().end());
    if (!executor.selector().empty()) serves.push_back(executor.selector());
    std::vector<std::string> leaves;
    for (const v1::Offer& offer : executor.offers()) leaves.push_back(offer.leaf());
    rows.push_back({{executor.executor_id()},
                    executor.lost()        ? Cell{"lost", Style::kRed}
                    : executor.connected() ? Cell{"connected", Style::kGreen}
                                           : Cell{"disconnected", Style::kYellow},
                    {executor.has_last_heard_time() ? Since(executor.last_heard_time()) : ""},
                    {Span(executor.lease())},
                    {absl::StrCat(executor.execution_count())},
                    {absl::StrJoin(serves, " ")},
                    {absl::StrJoin(leaves, ",")}});
  }
  return Table({"EXECUTOR", "STATE", "SILENT", "LEASE", "RUNNING", "SERVES", "LEAVES"},
               std::move(rows), "no executors");
}

std::string RenderHolds(const v1::ListHoldsResponse& reply) {
  std::vector<Row> rows;
  for (const v1::Hold& hold : reply.holds()) {
    rows.push_back({{hold.hold_id()},
                    {hold.tree_id()},
                    {hold.kept_tree_ids().empty()
                         ? hold.selector()
                         : absl::StrCat(hold.selector(), " (and still ",
                                        absl::StrJoin(hold.kept_tree_ids(), ","), ")")},
                    {Since(hold.since())},
                    {hold.actor()},
                    {hold.reason()}});
  }
  return Table({"HOLD", "TREE", "SELECTOR", "AGE", "BY", "REASON"}, std::move(rows), "no holds");
}

std::string CountTrees(int count) { return absl::StrCat(count, count == 1 ? " tree" : " trees"); }

}  // namespace grove::cli
