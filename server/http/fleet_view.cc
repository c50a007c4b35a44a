#include <fmt/format.h>
#include <fmt/ranges.h>
#include <re2/re2.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <span>
#include <vector>

#include "absl/strings/ascii.h"
#include "server/http/views.h"
#include "server/status_macros.h"

namespace grove::server::http {
namespace {

constexpr size_t kRowsPerPage = 50;
constexpr size_t kRowsPerTurn = 10;

using Matches = std::vector<const fleet::TreeBrief*>;

std::string SelectorOf(const Parameters& parameters) {
  return parameters.Text("selector").empty() ? "*" : parameters.Text("selector");
}

// By `search`, `revision` and `queued`.
absl::StatusOr<Matches> FindMatches(const Briefs& briefs, const Parameters& parameters) {
  const std::string search = parameters.Text("search");
  const std::string decomposed = parameters.Text("searchDecomposed");
  const RE2 pattern(fmt::format("(?i){}|{}", RE2::QuoteMeta(search),
                                RE2::QuoteMeta(decomposed.empty() ? search : decomposed)),
                    RE2::Quiet);
  if (!pattern.ok()) return absl::InvalidArgumentError("that is too long to search for");
  const std::string revision = parameters.Text("revision");
  const bool queued = !parameters.Text("queued").empty();
  Matches matches;
  for (const fleet::TreeBrief& tree : briefs) {
    if ((queued && tree.queued == 0) || (!revision.empty() && tree.revision != revision)) continue;
    if (search.empty() || RE2::PartialMatch(tree.id, pattern)) matches.push_back(&tree);
  }
  return matches;
}

// By `state` and `reason`.
absl::Status KeepChosen(const Parameters& parameters, Matches& matches) {
  v1::Tree::State state = {};
  v1::WaitingFor::Kind reason = {};
  if (const std::string name = absl::AsciiStrToUpper(parameters.Text("state")); !name.empty()) {
    if (!v1::Tree::State_Parse(name, &state)) {
      return absl::InvalidArgumentError("a tree's state is held, active or ready");
    }
    std::erase_if(matches, [&](const auto* tree) { return tree->state != state; });
  }
  if (const std::string name = absl::AsciiStrToUpper(parameters.Text("reason")); !name.empty()) {
    if (!v1::WaitingFor::Kind_Parse(name, &reason)) {
      return absl::InvalidArgumentError("there is no such reason to wait");
    }
    std::erase_if(matches, [&](const auto* tree) { return ((tree->reasons >> reason) & 1) == 0; });
  }
  return absl::OkStatus();
}

bool ComesFirst(const fleet::TreeBrief* a, const fleet::TreeBrief* b) {
  constexpr uint32_t kMoreThanItsTurn = 100;  // See WaitingFor.urgency.
  const auto rank = [](const fleet::TreeBrief* tree) {
    return tree->state == v1::Tree::HELD || tree->urgency >= kMoreThanItsTurn ? tree->urgency + 1
                                                                              : 0;
  };
  if (rank(a) != rank(b)) return rank(a) > rank(b);
  return strverscmp(a->id.c_str(), b->id.c_str()) < 0;  // robot-9, then robot-10.
}

// With only what a row shows.
std::vector<fleet::TreeGlimpse> ReadRows(const Inspector& inspector,
                                         std::span<const fleet::TreeBrief*> page) {
  std::vector<fleet::TreeGlimpse> rows;
  rows.reserve(page.size());
  for (size_t first = 0; first < page.size(); first += kRowsPerTurn) {
    inspector([&](const fleet::Fleet& fleet) {
      for (const auto* tree : page.subspan(first, std::min(kRowsPerTurn, page.size() - first))) {
        auto glimpse = fleet.Glimpse(tree->id, false);
        if (glimpse.ok()) rows.push_back(*std::move(glimpse));
      }
    });
  }
  for (fleet::TreeGlimpse& row : rows) {
    for (v1::Execution& execution : *row.tree.mutable_running()) execution.clear_progress();
    if (row.tree.server_ticked()) row.tree.clear_last_tick_time();
    row.run.clear_inputs();
    row.run.clear_outputs();
  }
  return rows;
}

// As two members of a JSON object.
std::string CountByStateAndReason(const Matches& matches) {
  std::array<size_t, v1::Tree::State_ARRAYSIZE> by_state = {};
  std::array<size_t, v1::WaitingFor::Kind_ARRAYSIZE> by_reason = {};
  for (const fleet::TreeBrief* tree : matches) {
    ++by_state.at(tree->state);
    for (uint32_t left = tree->reasons; left != 0; left &= left - 1) {
      ++by_reason.at(std::countr_zero(left));
    }
  }
  std::vector<std::string> states;
  for (const auto state : {v1::Tree::HELD, v1::Tree::ACTIVE, v1::Tree::READY}) {
    states.push_back(fmt::format(R"("{}":{})", v1::Tree::State_Name(state), by_state.at(state)));
  }
  std::vector<std::string> reasons;
  for (int kind = 1; kind < v1::WaitingFor::Kind_ARRAYSIZE; ++kind) {
    reasons.push_back(
        fmt::format(R"("{}":{})", v1::WaitingFor::Kind_Name(kind), by_reason.at(kind)));
  }
  return fmt::format(R"("states":{{{}}},"reasons":{{{}}})", fmt::join(states, ","),
                     fmt::join(reasons, ","));
}

}  // namespace

absl::StatusOr<std::string> FleetView(const Subject& subject, const Parameters& parameters) {
  GROVE_ASSIGN_OR_RETURN(size_t offset, parameters.Number("offset"));
  GROVE_ASSIGN_OR_RETURN(const std::shared_ptr<const Briefs> briefs,
                         subject.surveys.Get(subject.inspector, SelectorOf(parameters)));
  GROVE_ASSIGN_OR_RETURN(Matches matches, FindMatches(*briefs, parameters));
  const std::string counts = CountByStateAndReason(matches);
  GROVE_RETURN_IF_ERROR(KeepChosen(parameters, matches));

  // The list may have shrunk under the reader's page.
  offset = std::min(offset, matches.empty() ? 0 : matches.size() - 1) / kRowsPerPage * kRowsPerPage;
  const size_t end = std::min(offset + kRowsPerPage, matches.size());
  std::partial_sort(matches.begin(), matches.begin() + end, matches.end(), ComesFirst);
  const std::vector<fleet::TreeGlimpse> rows =
      ReadRows(subject.inspector, std::span(matches).subspan(offset, end - offset));

  const std::string totals = fmt::format(R"({},"total":{},"offset":{},"pageSize":{})", counts,
                                         matches.size(), offset, kRowsPerPage);
  std::string content = totals;
  for (const fleet::TreeGlimpse& row : rows) content += Bytes(row.tree) + Bytes(row.run);
  return UnlessSeen(subject, parameters, content, [&] {
    std::vector<std::string> described;
    described.reserve(rows.size());
    for (const fleet::TreeGlimpse& row : rows) {
      described.push_back(fmt::format(R"({{"tree":{},"run":{}}})", Json(row.tree), Json(row.run)));
    }
    return fmt::format(R"({},"rows":[{}])", totals, fmt::join(described, ","));
  });
}

absl::StatusOr<std::string> TreeIdsView(const Subject& subject, const Parameters& parameters) {
  GROVE_ASSIGN_OR_RETURN(const Briefs briefs,
                         SurveyTrees(subject.inspector, SelectorOf(parameters)));
  GROVE_ASSIGN_OR_RETURN(Matches matches, FindMatches(briefs, parameters));
  GROVE_RETURN_IF_ERROR(KeepChosen(parameters, matches));
  std::sort(matches.begin(), matches.end(), ComesFirst);
  std::vector<std::string> ids;
  ids.reserve(matches.size());
  for (const fleet::TreeBrief* tree : matches) ids.push_back(Quoted(tree->id));
  return fmt::format(R"({{"treeIds":[{}]}})", fmt::join(ids, ","));
}

}  // namespace grove::server::http
