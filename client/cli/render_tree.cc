// One tree's nodes and breakpoints as text.

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "client/cli/render.h"
#include "client/cli/wording.h"

namespace grove::cli {
namespace {

std::string NodeLabel(const v1::Node& node) {
  std::string label =
      Styled(node.type(), node.status() == v1::RUNNING ? Style::kBold : Style::kPlain);
  if (!node.name().empty() && node.name() != node.type()) {
    absl::StrAppend(&label, " \"", Printable(node.name()), "\"");
  }
  if (!node.attributes().empty()) label += " " + Styled(Pairs(node.attributes(), " "), Style::kDim);
  return label;
}

// What is to be said beside a node.
std::string Marks(const v1::Tree& tree, uint32_t node) {
  const auto is_here = [node](const auto& place) { return place.node_id() == node; };
  const v1::Debugging& debugging = tree.debugging();
  std::string marks;
  if (std::ranges::any_of(debugging.breakpoints(), is_here)) {
    marks += Styled("  [breakpoint]", Style::kRed);
  }
  if (debugging.has_stopped_before() && is_here(debugging.stopped_before())) {
    marks += Styled("  <- next", Style::kYellow);
  } else if (std::ranges::any_of(tree.waiting_for(), [&](const v1::WaitingFor& wait) {
               return wait.has_node_id() && is_here(wait);
             })) {
    marks += Styled("  <- waiting", Style::kYellow);
  }
  for (const v1::HaltedNode& halted : tree.halted_nodes()) {
    if (is_here(halted)) marks += Styled("  <- halted: " + halted.reason(), Style::kYellow);
  }
  return marks;
}

std::string PlaceOf(const v1::Debugging::Breakpoint& point) {
  return absl::StrCat(point.node(), " (node ", point.node_id(), ", ", point.file(), ":",
                      point.line(), ")");
}

std::string StopText(const v1::Debugging& debugging) {
  if (debugging.state() == v1::Debugging::STEPPING) return "stops before its next leaf";
  if (debugging.state() != v1::Debugging::STOPPED) return "";
  return absl::StrCat("stop ", debugging.stop_number(),
                      debugging.has_stopped_before()
                          ? ", before " + PlaceOf(debugging.stopped_before())
                          : ", after its run ended");
}

}  // namespace

std::string RenderDiagram(const v1::Tree& tree, bool fold, bool with_ids) {
  const size_t count = tree.nodes_size();
  std::vector<std::vector<uint32_t>> children(count);
  for (const v1::Node& node : tree.nodes()) {
    if (node.has_parent() && node.parent() < node.id() && node.id() < count) {
      children[node.parent()].push_back(node.id());
    }
  }
  struct Visit {
    uint32_t node;
    std::string branch;  // Before the node.
    std::string trunk;   // Before its children's branches.
  };
  std::vector<Visit> stack;
  if (count > 0) stack.push_back({0, "", ""});
  std::string lines;
  while (!stack.empty()) {
    const Visit visit = std::move(stack.back());
    stack.pop_back();
    const v1::Node& node = tree.nodes(static_cast<int>(visit.node));
    const std::vector<uint32_t>& below = children[visit.node];
    const bool folded = fold && visit.node != 0 && node.status() != v1::RUNNING && !below.empty();
    const Cell status = StatusCell(node.status());
    if (with_ids) lines += Styled(absl::StrFormat("%4d  ", node.id()), Style::kDim);
    absl::StrAppend(&lines, Styled(absl::StrFormat("%-8s", status.text), status.style), " ",
                    visit.branch, NodeLabel(node), folded ? " …" : "", Marks(tree, node.id()),
                    "\n");
    for (size_t i = folded ? 0 : below.size(); i > 0; --i) {
      const bool last = i == below.size();
      stack.push_back({below[i - 1], visit.trunk + (last ? "└─ " : "├─ "),
                       visit.trunk + (last ? "   " : "│  ")});
    }
  }
  if (count < tree.node_count())
    absl::StrAppend(&lines, "… ", tree.node_count() - count, " more nodes\n");
  return lines;
}

std::string RenderBreakpoints(const v1::Debugging& debugging) {
  std::string lines;
  for (const v1::Debugging::Breakpoint& point : debugging.breakpoints()) {
    absl::StrAppend(&lines, "breakpoint: ", Printable(PlaceOf(point)), "\n");
  }
  const std::string stop = StopText(debugging);
  return stop.empty() ? lines : absl::StrCat(lines, Styled(stop, Style::kYellow), "\n");
}

std::string RenderBreakpointList(const v1::ListBreakpointsResponse& reply) {
  std::vector<Row> rows;
  for (const v1::Debugging& tree : reply.trees()) {
    const auto name = [](std::string* out, const v1::Debugging::Breakpoint& point) {
      absl::StrAppend(out, point.node(), " (node ", point.node_id(), ")");
    };
    rows.push_back({{tree.tree_id()},
                    {absl::StrJoin(tree.breakpoints(), ", ", name)},
                    {StopText(tree), Style::kYellow}});
  }
  return Table({"TREE", "BREAKPOINTS", "STATE"}, std::move(rows), "no breakpoints");
}

}  // namespace grove::cli
