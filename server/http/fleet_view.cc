#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <span>
#include <vector>

#include "absl/strings/ascii.h"
#include "server/http/views.h"
#include "server/status_macros.h"

namespace grove::server::http {
namespace {

constexpr size_t kRowsPerPage = 100;
constexpr size_t kRowsPerTurn = 20;

using Match = fleet::TreeBrief;

absl::StatusOr<std::vector<Match>> FindMatches(const Inspector& inspector,
                                               const std::string& selector) {
  std::vector<Match> matches;
  std::vector<Match> found;
  std::string after;
  for (bool more = true; more;) {
    GROVE_ASSIGN_OR_RETURN(more, OnLoop(inspector, [&](const fleet::Fleet& fleet) {
                             return fleet.Survey(selector, after, found);
                           }));
    std::ranges::move(found, std::back_inserter(matches));
    found.clear();
  }
  return matches;
}

bool ComesFirst(const Match& a, const Match& b) {
  const bool held = a.state == v1::Tree::HELD;
  if (held != (b.state == v1::Tree::HELD)) return held;
  return strverscmp(a.id.c_str(), b.id.c_str()) < 0;  // robot-9, then robot-10.
}

std::vector<std::string> DescribeRows(const Inspector& inspector, std::span<const Match> page) {
  // Enough to reach back past a confirmation to the halt, which says why a robot stopped.
  constexpr size_t kLastEvents = 3;
  std::vector<fleet::TreeGlimpse> rows;
  rows.reserve(page.size());
  for (size_t first = 0; first < page.size(); first += kRowsPerTurn) {
    inspector([&](const fleet::Fleet& fleet) {
      for (const Match& match : page.subspan(first, std::min(kRowsPerTurn, page.size() - first))) {
        if (auto glimpse = fleet.Glimpse(match.id, false); glimpse.ok())
          rows.push_back(*std::move(glimpse));
      }
    });
  }
  std::vector<std::string> described;
  described.reserve(rows.size());
  for (fleet::TreeGlimpse& row : rows) {
    for (const std::string& event :
         std::span(row.events).last(std::min(row.events.size(), kLastEvents)))
      row.tree.add_events()->ParseFromString(event);
    for (v1::Execution& execution : *row.tree.mutable_running()) execution.clear_progress();
    described.push_back(fmt::format(R"({{"tree":{},"run":{}}})", Json(row.tree), Json(row.run)));
  }
  return described;
}

// As two members of a JSON object.
std::string CountByStateAndReason(const std::vector<Match>& matches) {
  std::vector<std::string> states;
  for (const auto state : {v1::Tree::HELD, v1::Tree::ACTIVE, v1::Tree::READY}) {
    states.push_back(fmt::format(R"("{}":{})", v1::Tree::State_Name(state),
                                 std::ranges::count(matches, state, &Match::state)));
  }
  std::vector<std::string> reasons;
  for (int kind = 1; kind < v1::WaitingFor::Kind_ARRAYSIZE; ++kind) {
    reasons.push_back(fmt::format(
        R"("{}":{})", v1::WaitingFor::Kind_Name(kind),
        std::ranges::count_if(matches, [&](const Match& m) { return (m.reasons >> kind) & 1; })));
  }
  return fmt::format(R"("states":{{{}}},"reasons":{{{}}})", fmt::join(states, ","),
                     fmt::join(reasons, ","));
}

absl::Status KeepChosen(const Parameters& parameters, std::vector<Match>& matches) {
  v1::Tree::State state = {};
  v1::WaitingFor::Kind reason = {};
  if (const std::string name = parameters.Text("state"); !name.empty()) {
    if (!v1::Tree::State_Parse(name, &state)) return absl::InvalidArgumentError("no such state");
    std::erase_if(matches, [&](const Match& match) { return match.state != state; });
  }
  if (const std::string name = parameters.Text("reason"); !name.empty()) {
    if (!v1::WaitingFor::Kind_Parse(name, &reason)) {
      return absl::InvalidArgumentError("no such reason");
    }
    std::erase_if(matches,
                  [&](const Match& match) { return ((match.reasons >> reason) & 1) == 0; });
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::string> FleetView(const Inspector& inspector, const Parameters& parameters) {
  const std::string labels = parameters.Text("selector");
  GROVE_ASSIGN_OR_RETURN(size_t offset, parameters.Number("offset"));
  GROVE_ASSIGN_OR_RETURN(std::vector<Match> matches,
                         FindMatches(inspector, labels.empty() ? "*" : labels));
  if (const std::string search = absl::AsciiStrToLower(parameters.Text("search"));
      !search.empty()) {
    std::erase_if(matches, [&](const Match& match) {
      return absl::AsciiStrToLower(match.id).find(search) == std::string::npos;
    });
  }
  const std::string counts = CountByStateAndReason(matches);
  GROVE_RETURN_IF_ERROR(KeepChosen(parameters, matches));

  // The list may have shrunk under the reader's page.
  offset = std::min(offset, matches.empty() ? 0 : matches.size() - 1) / kRowsPerPage * kRowsPerPage;
  const size_t end = std::min(offset + kRowsPerPage, matches.size());
  std::partial_sort(matches.begin(), matches.begin() + end, matches.end(), ComesFirst);
  const std::vector<std::string> rows =
      DescribeRows(inspector, std::span(matches).subspan(offset, end - offset));
  const auto [now, stored] = OnLoop(inspector, [](const fleet::Fleet& fleet) {
    return std::pair(fleet.WallNow(), fleet.store_health().ok());
  });
  return fmt::format(
      R"({{"now":{},"storeHealthy":{},{},"total":{},"offset":{},"pageSize":{},"rows":[{}]}})",
      Json(now), stored, counts, matches.size(), offset, kRowsPerPage, fmt::join(rows, ","));
}

}  // namespace grove::server::http
